// Runs in the page before the console does. The browser's permission, device and tracks are its own, but
// the sound is the test's. It is made in the console's audio graph, so a busy machine cannot garble it.

(() => {
  const tracks = [];
  let mouth = null;
  let answered = Promise.resolve();

  window.voice = {
    fromDevice: false, // Leave the sound to the browser too.
    played: null, // The length of the last sound that the console played.
    isOpen: () => tracks.some(({ readyState }) => readyState === "live"),
    unplug: () => tracks.at(-1).dispatchEvent(new Event("ended")),

    /** The browser's answer about the microphone waits for `voice.answer()`. */
    delay() {
      ({ promise: answered, resolve: this.answer } = Promise.withResolvers());
    },

    /** Speak a WAV file, after a moment's silence. */
    async say(base64, pause_s = 0.3) {
      const { context } = mouth;
      const buffer = await context.decodeAudioData(Uint8Array.fromBase64(base64).buffer);
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(mouth);
      start.call(source, context.currentTime + pause_s);
      await new Promise((resolve) => (source.onended = resolve));
    },
  };

  const { start } = AudioBufferSourceNode.prototype;
  AudioBufferSourceNode.prototype.start = function () {
    voice.played = this.buffer.duration;
    start.call(this);
  };

  const { getUserMedia } = window.MediaDevices?.prototype ?? {};
  if (!getUserMedia) return;
  MediaDevices.prototype.getUserMedia = async function (constraints) {
    const stream = await getUserMedia.call(this, constraints);
    tracks.push(...stream.getTracks());
    await answered;
    return stream;
  };

  const { createMediaStreamSource } = AudioContext.prototype;
  AudioContext.prototype.createMediaStreamSource = function (stream) {
    if (voice.fromDevice) return createMediaStreamSource.call(this, stream);
    const buffer = new AudioBuffer({ length: 2 * this.sampleRate, sampleRate: this.sampleRate });
    buffer.copyToChannel(buffer.getChannelData(0).map(() => (Math.random() - 0.5) * 0.004), 0);
    const hiss = new AudioBufferSourceNode(this, { buffer, loop: true });
    mouth = hiss.connect(new GainNode(this));
    start.call(hiss);
    voice.onopen?.();
    return mouth;
  };
})();
