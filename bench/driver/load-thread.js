import { parentPort, workerData } from 'node:worker_threads';
import * as load from './load.js';

const { job, runs, options } = workerData;
parentPort.postMessage({ events: await load[job](runs, options), runs });
