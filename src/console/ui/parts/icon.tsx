const PATHS = {
  approval: 'M12 3 5 6v5c0 4.5 3 8 7 10 4-2 7-5.5 7-10V6zM9 12l2 2 4-4',
  input: 'M4 5h16v11h-9l-4 4v-4H4z',
  client_tool: 'M3 5h18v14H3zM3 9h18',
  paused: 'M9 6v12M15 6v12',
  message: 'M5 7h14M5 12h14M5 17h8',
  tool: 'm5 7 5 5-5 5M13 17h6',
  model: 'm12 4 2 6 6 2-6 2-2 6-2-6-6-2 6-2z',
  play: 'M8 5v14l11-7z',
  dot: 'M12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4',
  check: 'm5 12 5 5 9-10',
  cross: 'M6 6l12 12M18 6 6 18',
  alert: 'M12 4 3 20h18zM12 10v4M12 17v.01',
  inbox: 'm3 13 3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5',
  clock: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2',
  theme: 'M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5',
  keyboard: 'M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8',
  leave: 'M10 4H5v16h5M15 8l4 4-4 4M19 12H9',
  handoff: 'M5 12h14M13 6l6 6-6 6',
  back: 'm14 6-6 6 6 6',
  down: 'M12 5v14M6 13l6 6 6-6',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
