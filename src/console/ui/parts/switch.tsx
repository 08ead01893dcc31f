interface Props {
  isOn: boolean;
  onChange: (isOn: boolean) => void;
  children: string;
}

export function Switch({ isOn, onChange, children }: Props) {
  return (
    <label class="switch">
      <input
        type="checkbox"
        role="switch"
        checked={isOn}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {children}
    </label>
  );
}
