import { useSignal } from '@preact/signals';
import { useEffect, useId, useRef } from 'preact/hooks';
import { count } from '../model/format.js';
import type { ChartData } from '../model/overview.js';
import { Text } from '../parts/text.js';
import { theme } from '../state/page.js';

/** More would be too thin to read. The table has them all. */
const MAX_BARS = 8;

/** A chart, with the same figures as a table of links for the keyboard and for screen readers. */
export function ChartCard({ data }: { data: ChartData }) {
  const { title, shape, series, rows } = data;
  const [card, id, hasFailed] = [useRef<HTMLElement>(null), useId(), useSignal(false)];
  const isEmpty = rows.every(({ figures }) => figures.every(({ value }) => value === null));
  const isCut = shape === 'bars' && rows.length > MAX_BARS;

  useEffect(() => {
    const [within, canvas] = [card.current, card.current?.querySelector('canvas')];
    if (!within || !canvas) return undefined;
    let [isWanted, erase] = [true, (): void => undefined];
    import('./draw.js').then(
      ({ draw }) => {
        if (isWanted)
          erase = draw(
            canvas,
            isCut ? { ...data, rows: rows.slice(0, MAX_BARS) } : data,
            coloursIn(within, canvas),
          );
      },
      () => (hasFailed.value = true),
    );
    return () => {
      isWanted = false;
      erase();
    };
  }, [data, theme.value]);

  return (
    <section ref={card} class={`card chart ${shape}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {isCut && <span class="muted small">{`Top ${MAX_BARS} of ${count(rows.length)}`}</span>}
        <ul class="legend" hidden={isEmpty || series.length < 2} aria-hidden="true">
          {series.map(({ label, tone }) => (
            <li>
              <span class={`swatch ${tone}`} />
              {label}
            </li>
          ))}
        </ul>
      </header>
      {isEmpty || hasFailed.value ? (
        <p class="plot muted">
          {isEmpty ? 'None in this range' : 'The chart could not be loaded. Its figures are in the table.'}
        </p>
      ) : (
        <div class="plot">
          <canvas
            role="img"
            aria-label={`${title}, as a chart. Its figures are in the table that follows.`}
          />
        </div>
      )}
      {!isEmpty && (
        <details>
          <summary>Table</summary>
          <Table data={data} />
        </details>
      )}
    </section>
  );
}

function coloursIn(card: HTMLElement, canvas: HTMLElement) {
  return {
    series: [...card.querySelectorAll('.swatch')].map((swatch) => getComputedStyle(swatch).color),
    text: getComputedStyle(canvas).color,
    grid: getComputedStyle(card).borderTopColor,
  };
}

function Table({ data: { title, heading, series, rows } }: { data: ChartData }) {
  return (
    <div class="chart-table" tabIndex={0} role="group" aria-label={`${title}, as a table`}>
      <table aria-label={title}>
        <thead>
          <tr>
            <th scope="col">{heading}</th>
            {series.map(({ label }) => (
              <th scope="col">{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ label, figures }) => (
            <tr>
              <th scope="row">
                <Text>{label}</Text>
              </th>
              {figures.map(({ value, text, link }) => (
                <td>{value ? <a href={link}>{text}</a> : text}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
