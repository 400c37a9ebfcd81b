// Views describe the page with `h`, and `patch` makes it so. Strings only ever become text, never markup.

/**
 * Describe an element. `props` are attributes and `on...` listeners, and these:
 * - `key` tells it from its siblings, so that it keeps its focus while they come and go.
 * - `value` and `checked` are set only when they change, so that a render never undoes the user's typing.
 * - `style` is an object of CSS properties.
 * - `mount` is called with the element once it is in the page.
 */
export const h = (tag, props, ...children) => ({ tag, props: props ?? {}, children });

const rendered = new WeakMap(); // For each element, a map from its children's keys to { node, props }.

/** Pairs of key and child. One that is left out still counts, so that its siblings keep their keys. */
function keyed(children, prefix = "") {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return keyed(child, `${prefix}${index}/`);
    if ([null, undefined, false, ""].includes(child)) return [];
    const key = child.props?.key === undefined ? index : `key ${child.props.key}`;
    return [[`${prefix}${key}:${child.tag}`, child]];
  });
}

function setProp(node, name, value) {
  if (name === "key" || name === "mount") return;
  if (name.startsWith("on") || name === "checked") node[name] = value;
  else if (name === "value") node.value = value ?? "";
  else if (name === "style") Object.entries(value ?? {}).forEach((each) => node.style.setProperty(...each));
  else if (value === undefined || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}

function patchNode(child, old) {
  if (!child.tag) {
    const node = old?.node ?? new Text();
    if (node.data !== String(child)) node.data = child;
    return { node };
  }
  const { tag, props, children } = child;
  const node = old?.node ?? document.createElement(tag);
  patch(node, children); // First, because a select needs its options before its value.
  for (const name of Object.keys({ ...old?.props, ...props })) {
    if (props[name] !== old?.props[name]) setProp(node, name, props[name]);
  }
  if (!old && props.mount) queueMicrotask(() => props.mount(node));
  return { node, props };
}

export function patch(parent, children) {
  const before = rendered.get(parent) ?? new Map();
  const after = new Map(keyed(children).map(([key, child]) => [key, patchNode(child, before.get(key))]));
  rendered.set(parent, after);
  for (const [key, { node }] of before) if (!after.has(key)) node.remove();
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
