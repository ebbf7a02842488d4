// The server's messages are also the command's. Here they are put into the console's own terms.
const quoted = (field) => `\u201c${field.title}\u201d`;

// The field that a message is about, if it names one.
export function fieldIn(message, fields) {
  const names = [
    ...message.matchAll(
      /^option (\w+):|--set (\w+)=|^inputs\[0\]: (?:option )?(\w+):|: option (\w+):/g,
    ),
  ];
  return names
    .map((found) => fields.find(({ name }) => found.slice(1).includes(name)))
    .find(Boolean);
}

export function reworded(message, fields) {
  const title = (name, otherwise) => {
    const field = fields.find((each) => each.name === name);
    return field ? quoted(field) : otherwise;
  };
  const setting = (all, name, value) => {
    const isExample = /^[A-Z]/.test(value) && !/\d/.test(value); // such as FASTA or NAME
    return title(name, name) + (isExample ? "" : value === "true" ? " ticked" : ` set to ${value}`);
  };
  return message
    .replace(/^inputs\[0\]: /, "")
    .replace(/, or the name of one that was registered with `[^`]*`/, "")
    .replace(/\b(give|add) (?=--set \w+=[A-Z])/g, "choose ")
    .replace(/--set (\w+)=("[^"]*"|'[^']*'|[^\s;]*[^\s;,.])(?: or NAME)?/g, setting)
    .replace(/^(?:option )?(\w+): /, (all, name) => `${title(name, all.slice(0, -2))}: `)
    .replace(/`(\w+)`/g, (all, name) => title(name, name))
    .replace(/(?<=\s)[a-z]+(_[a-z]+)+(?=\s)/g, (name) => title(name, name))
    .replace(/-o FOLDER\//g, "the zip download")
    .replace(/Input should be/g, "it must be");
}
