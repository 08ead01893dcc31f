/** The only file that knows Chart.js. It is loaded when the first chart is shown. */
import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
  type ActiveElement,
  type ChartConfiguration,
} from 'chart.js';
import { clipped } from '../model/format.js';
import type { ChartData } from '../model/overview.js';

Chart.register(
  BarController,
  BarElement,
  CategoryScale,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
);

const NAME_CHARS = 18;
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** A canvas knows no CSS, so it is told the colours of the theme. */
export interface Colours {
  series: string[];
  text: string;
  grid: string;
}

type Configuration = ChartConfiguration<'bar' | 'line', (number | null)[], string>;

function configure(canvas: HTMLCanvasElement, data: ChartData, colours: Colours): Configuration {
  const { shape, series, rows, format, isWhole, step } = data;
  const [isLines, isBars] = [shape === 'lines', shape === 'bars'];
  const figureAt = ({ index, datasetIndex }: Pick<ActiveElement, 'index' | 'datasetIndex'>) =>
    rows[index]?.figures[datasetIndex];
  const axis = { stacked: !isLines, border: { display: false } };
  const names = {
    ...axis,
    grid: { display: false },
    ticks: {
      color: colours.text,
      maxRotation: 0,
      autoSkip: !isBars,
      autoSkipPadding: 24,
      callback: (_: unknown, at: number) => clipped(rows[at]?.label ?? '', NAME_CHARS),
    },
  };
  const values = {
    ...axis,
    beginAtZero: true,
    grid: { color: colours.grid, drawTicks: false },
    ticks: {
      color: colours.text,
      padding: 6,
      maxRotation: 0,
      maxTicksLimit: 5,
      stepSize: step,
      precision: isWhole ? 0 : undefined,
      callback: (value: string | number) => (isWhole ? SHORT.format(Number(value)) : format(Number(value))),
    },
  };
  return {
    type: isLines ? 'line' : 'bar',
    data: {
      labels: rows.map(({ label }) => label),
      datasets: series.map(({ label }, at) => ({
        label,
        data: rows.map(({ figures }) => figures[at]?.value ?? null),
        backgroundColor: colours.series[at],
        ...(isLines
          ? {
              borderColor: colours.series[at],
              borderWidth: 2,
              borderDash: at > 0 ? [5, 4] : [],
              pointRadius: 2,
              pointHitRadius: 12,
            }
          : { maxBarThickness: isBars ? 20 : 44 }),
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: isBars ? 'y' : 'x',
      scales: isBars ? { x: values, y: names } : { x: names, y: values },
      interaction: { mode: 'nearest', intersect: true },
      onHover: (_, [under]) => (canvas.style.cursor = under ? 'pointer' : ''),
      onClick: (_, [under]) => {
        const link = under && figureAt(under)?.link;
        // Leaving destroys the chart, which is still handling the click.
        if (link) setTimeout(() => (location.hash = link));
      },
      plugins: {
        tooltip: {
          mode: 'index',
          axis: isBars ? 'y' : 'x',
          intersect: false,
          callbacks: {
            label: ({ dataset, dataIndex: index, datasetIndex }) =>
              `${dataset.label ?? ''}: ${figureAt({ index, datasetIndex })?.text ?? ''}`,
          },
        },
      },
    },
  };
}

/** Draws until the function that it returns is called. */
export function draw(canvas: HTMLCanvasElement, data: ChartData, colours: Colours): () => void {
  const chart = new Chart(canvas, configure(canvas, data, colours));
  return () => chart.destroy();
}
