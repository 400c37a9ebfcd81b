// On the audio thread: hand the microphone's samples to the page as blocks of 16-bit PCM.

const BLOCK_S = 0.04;

registerProcessor("tap", class extends AudioWorkletProcessor {
  block = new Int16Array(Math.round(sampleRate * BLOCK_S));
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.block[this.filled++] = Math.round(Math.max(-1, Math.min(1, sample)) * 32767);
      if (this.filled === this.block.length) {
        this.port.postMessage(this.block);
        this.filled = 0;
      }
    }
    return true;
  }
});
