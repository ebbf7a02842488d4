// The one way that anything is put on the page: a string is always text, never markup.
export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
