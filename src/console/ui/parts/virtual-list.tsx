import {
  elementScroll,
  observeElementOffset,
  observeElementRect,
  Virtualizer,
  type VirtualizerOptions,
} from '@tanstack/virtual-core';
import type { ComponentChildren } from 'preact';
import { useCallback, useLayoutEffect, useRef, useState } from 'preact/hooks';

type Options = Pick<
  VirtualizerOptions<HTMLElement, HTMLElement>,
  'count' | 'getItemKey' | 'anchorTo' | 'followOnAppend' | 'scrollEndThreshold'
> & { rowPx: number };

/** Tells which rows of a long list are in view. `rowPx` stands in for a row's height until it has been drawn. */
export function useVirtualList({ rowPx, ...given }: Options) {
  const scroller = useRef<HTMLDivElement>(null);
  const [, setDrawn] = useState(0);
  const options: VirtualizerOptions<HTMLElement, HTMLElement> = {
    ...given,
    overscan: 8,
    estimateSize: useCallback(() => rowPx, [rowPx]),
    getScrollElement: () => scroller.current,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    onChange: () => setDrawn((times) => times + 1),
  };
  const [virtualizer] = useState(() => new Virtualizer(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());
  return { scroller, virtualizer };
}

interface Props {
  list: ReturnType<typeof useVirtualList>;
  label: string;
  row: (index: number) => ComponentChildren;
}

export function VirtualList({ list: { scroller, virtualizer }, label, row }: Props) {
  return (
    <div class="virtual" ref={scroller} role="region" aria-label={label} tabIndex={0}>
      <ul style={{ height: `${virtualizer.getTotalSize()}px` }}>
        {virtualizer.getVirtualItems().map(({ key, index, start }) => (
          <li
            key={key}
            ref={virtualizer.measureElement}
            data-index={index}
            aria-posinset={index + 1}
            aria-setsize={virtualizer.options.count}
            style={{ top: `${start}px` }}
          >
            {row(index)}
          </li>
        ))}
      </ul>
    </div>
  );
}
