// Numbers, times and messages, as people read them.

/** Rounded down, so that a confidence just short of a threshold never looks equal to it. */
export const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;

/** A threshold as a number of percent, with the decimals that it was given. */
export const inPercent = (share) => Number((share * 100).toFixed(4));

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/[^.!?]$/, "$&.");

/** A user's name inside a message, isolated so that a right-to-left one cannot reorder its neighbours. */
export const quoted = (name) => `“\u2068${name}\u2069”`;

const format = (options) => {
  const { format } = new Intl.DateTimeFormat(undefined, options);
  return (unixTime) => format(unixTime * 1000);
};

export const dateAndTime = format({ dateStyle: "medium", timeStyle: "short" });
export const timeOfDay = format({ timeStyle: "medium", hourCycle: "h23" });
