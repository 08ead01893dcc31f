import { figure, ratio, verdict } from '../report.js';

/** Bounds Runfeed's figure at `times` the best among `peers`, or with no peers at `times` itself. */
export const goal = (times, ...peers) => ({ times, peers });

export function judge(goal, medians, lowerIsBetter, titleOf) {
  if (!goal) return '';
  const { peers } = goal;
  const of = `x ${peers.length > 1 ? 'better of ' : ''}${peers.map(titleOf).join(' and ')}`;
  const wanted = `${lowerIsBetter ? '≤' : '≥'} ${goal.times}${peers.length > 0 ? of : ''}`;
  if (['runfeed', ...peers].some((target) => !(target in medians))) return `${wanted}: not run`;
  const best = (lowerIsBetter ? Math.min : Math.max)(...peers.map((peer) => medians[peer]));
  const [value, show] = peers.length > 0 ? [medians.runfeed / best, ratio] : [medians.runfeed, figure];
  return `${wanted}: ${show(value)}, ${verdict(lowerIsBetter ? value <= goal.times : value >= goal.times)}`;
}
