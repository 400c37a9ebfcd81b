// Pictures of sound.

const SHADES = [[11, 18, 32], [24, 62, 96], [18, 132, 128], [132, 208, 120], [255, 246, 190]];

function shade(value) {
  const position = (value / 256) * (SHADES.length - 1);
  const step = Math.floor(position);
  return SHADES[step].map((low, channel) => low + (SHADES[step + 1][channel] - low) * (position - step));
}

/** Draw columns of values from 0 to 255, each from the bottom up. */
export function heatmap(canvas, columns) {
  canvas.width = columns.length;
  canvas.height = columns[0]?.length ?? 0;
  if (!canvas.height) return;
  const image = new ImageData(canvas.width, canvas.height);
  columns.forEach((column, x) => column.forEach((value, y) => {
    image.data.set([...shade(value), 255], 4 * ((canvas.height - 1 - y) * canvas.width + x));
  }));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** Draw the peaks of a take. The square root keeps a quiet take visible, and still smaller than a loud one. */
export function waveform(canvas, samples) {
  const context = canvas.getContext("2d");
  const bars = canvas.width / 6;
  context.fillStyle = "#2a9d92"; // Reads on the light theme and on the dark.
  for (let bar = 0; bar < bars; bar++) {
    const part = samples.subarray((bar * samples.length) / bars, ((bar + 1) * samples.length) / bars);
    const peak = part.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
    const height = Math.max(2, Math.sqrt(peak) * canvas.height);
    context.fillRect(bar * 6, (canvas.height - height) / 2, 4, height);
  }
}
