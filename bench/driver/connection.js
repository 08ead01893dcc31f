/** Just enough HTTP/1.1 on a raw socket. The driver shares its cores with the server, so it must be cheap. */
import { connect } from 'node:net';
import { MARKER, viewOf } from './events.js';

const READ_BYTES = 256 * 1024;
const LF = 10;
const CR = 13;
const [HEAD, CHUNK_SIZE, BODY, CHUNK_END, LAST_CHUNK_END] = [0, 1, 2, 3, 4];

/** Every socket of this thread reads into this buffer. Its spare byte takes a sentinel that ends searches. */
export const received = Buffer.alloc(READ_BYTES + 1);
export const receivedView = viewOf(received);

export function requestHead(method, { path, headers }, more) {
  const lines = Object.entries({ Host: '127.0.0.1', ...headers, ...more }).map((pair) => pair.join(': '));
  return [`${method} ${path} HTTP/1.1`, ...lines, '', ''].join('\r\n');
}

/**
 * A subclass provides `onBody(start, end)` over `received`, `onEnd()` and `onError(error)`.
 * Any status outside 2xx is an error.
 */
export class Connection {
  #state = HEAD;
  #head = '';
  #chunked = false;
  #remaining = 0;

  constructor(port) {
    const onread = { buffer: received.subarray(0, READ_BYTES), callback: (length) => this.#read(length) };
    this.socket = connect({ host: '127.0.0.1', port, noDelay: true, onread });
    this.socket.on('error', (error) => this.onError(error));
    this.socket.on('end', () => this.onError(new Error('The server closed the connection.')));
  }

  /** A reset leaves no port in TIME_WAIT, of which tens of thousands of connections would run out. */
  close() {
    if (this.socket.readyState === 'open') this.socket.resetAndDestroy();
    else this.socket.destroy();
  }

  onHead() {}

  #read(length) {
    received[length] = MARKER;
    let at = 0;
    while (at < length) {
      if (this.#state === HEAD) at = this.#readHead(at, length);
      else if (this.#state === BODY) at = this.#readBody(at, length);
      else this.#readFraming(received[at++]);
    }
  }

  #readHead(at, length) {
    const before = this.#head.length;
    const text = this.#head + received.latin1Slice(at, length);
    const end = text.indexOf('\r\n\r\n');
    this.#head = end < 0 ? text : '';
    if (end < 0) return length;
    if (!text.startsWith('HTTP/1.1 2')) {
      this.onError(new Error(`Refused: ${text.slice(9, 12)} ${text.slice(end + 4, end + 400)}`));
      this.close();
      return length;
    }
    const head = text.slice(0, end);
    const declared = text.startsWith('HTTP/1.1 204') ? 0 : /^content-length: (\d+)/im.exec(head)?.[1];
    this.#chunked = declared === undefined && /^transfer-encoding: chunked/im.test(head);
    this.#remaining = this.#chunked ? 0 : Number(declared ?? Infinity);
    this.#state = this.#chunked ? CHUNK_SIZE : BODY;
    this.onHead();
    if (!this.#chunked && this.#remaining === 0) this.#end();
    return at + end + 4 - before;
  }

  #readBody(at, length) {
    const end = Math.min(length, at + this.#remaining);
    this.#remaining -= end - at;
    this.onBody(at, end);
    if (this.#remaining > 0) return end;
    if (this.#chunked) this.#state = CHUNK_END;
    else this.#end();
    return end;
  }

  #readFraming(byte) {
    if (byte === CR) return;
    if (byte !== LF) this.#remaining = this.#remaining * 16 + (byte & 15) + (byte > 64 ? 9 : 0);
    else if (this.#state === CHUNK_SIZE) this.#state = this.#remaining > 0 ? BODY : LAST_CHUNK_END;
    else if (this.#state === CHUNK_END) this.#state = CHUNK_SIZE;
    else this.#end();
  }

  #end() {
    this.#state = HEAD;
    this.onEnd();
  }
}
