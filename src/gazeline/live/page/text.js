// Putting words on the page. Everything goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** A note is hidden while it has nothing to say. Left alone when unchanged, it is not read aloud again. */
export function showNote(id, lines) {
  const text = lines.filter(Boolean).map(sentence).join(" ");
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).hidden = !text;
}
