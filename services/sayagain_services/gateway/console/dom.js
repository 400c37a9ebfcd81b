// Building the page. Names only ever enter it as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

/** An element with attributes, `on...` listeners and children; strings become text. */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else node.setAttribute(key, value);
  }
  node.append(...children);
  return node;
}

/** A user's name for something, isolated so that a right-to-left one cannot reorder its neighbours. */
export const named = (name) => el("bdi", {}, name);
export const badge = (tone, text) => el("span", { class: `badge ${tone}` }, text);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export function note(id, tone, ...children) {
  $(id).className = `note ${tone}`;
  $(id).replaceChildren(...children);
}

/** Replace a list's items, and keep the keyboard's place in it. */
export function refill(list, items) {
  const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...items);
  const buttons = list.querySelectorAll("button");
  buttons[Math.min(place, buttons.length - 1)]?.focus();
}

/** Ask for a line of text. Resolves to null if the user cancels. */
export function ask(label, type = "text") {
  $("ask-label").textContent = label;
  Object.assign($("ask-input"), { type, value: "" });
  $("ask").returnValue = "";
  $("ask").showModal();
  return new Promise((resolve) => {
    $("ask").onclose = () => resolve($("ask").returnValue ? $("ask-input").value.trim().normalize() : null);
  });
}
