import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** News at the head of a pause. It scrolls into view, since the person may be at the foot of a long form. */
export function InView({ children }: { children: ComponentChildren }) {
  const news = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const panel = news.current?.closest('.pause')?.getBoundingClientRect();
    // Somebody who has scrolled on to something else stays there.
    if (panel && panel.bottom > 0 && panel.top < innerHeight)
      news.current?.scrollIntoView({ block: 'nearest' });
  }, []);
  return (
    <div class="in-view" ref={news}>
      {children}
    </div>
  );
}
