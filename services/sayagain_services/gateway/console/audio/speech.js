// Rough answers about speech in blocks of PCM, for the record button. The gateway makes the real ones.

const SPEECH_RATIO = 3; // Speech is about 10 dB above the background.
const SPEECH_BLOCKS = 3; // A click is shorter.
const QUIET_BLOCKS = 5; // Longer than a pause inside a command, and shorter than anyone's reaction.

/** Differences between samples leave out the rumble, whose level varies too much from block to block. */
function level(block) {
  let sum = 0;
  for (let i = 1; i < block.length; i++) sum += (block[i] - block[i - 1]) ** 2;
  return Math.sqrt(sum / block.length);
}

/** For each block, whether it stands out. The zeros of a microphone that is still waking are left out. */
function loudness(blocks) {
  const all = blocks.map(level);
  const levels = all.slice(Math.max(0, all.findIndex(Boolean)));
  const background = levels.toSorted((a, b) => a - b)[Math.floor(levels.length / 10)];
  return levels.map((each) => each > SPEECH_RATIO * background);
}

export const holdsSpeech = (blocks) => loudness(blocks).filter(Boolean).length >= SPEECH_BLOCKS;

export const startsInSpeech = (blocks) => loudness(blocks).slice(0, QUIET_BLOCKS).filter(Boolean).length > 1;
