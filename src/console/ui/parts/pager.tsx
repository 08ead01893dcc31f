interface Props {
  /** The cursors that led to this page. */
  trail: string[];
  next: string | null | undefined;
  linkTo: (trail: string[]) => string;
}

export function Pager({ trail, next, linkTo }: Props) {
  return (
    <nav class="screen-controls" aria-label="Pages">
      <span class="muted">Page {trail.length + 1}</span>
      <button disabled={trail.length === 0} onClick={() => (location.hash = linkTo(trail.slice(0, -1)))}>
        Newer
      </button>
      <button disabled={!next} onClick={() => next && (location.hash = linkTo([...trail, next]))}>
        Older
      </button>
    </nav>
  );
}
