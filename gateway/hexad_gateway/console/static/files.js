// The list of chosen files, which can be added to and reordered.
import { button, count, fill, make } from "./view/page.js";

const READ_WHOLE = 16e6; // bytes
const byName = new Intl.Collator("en", { numeric: true }).compare;
export const suffixOf = (name) =>
  name
    .toLowerCase()
    .replace(/\.(gz|bgz|gzip)$/, "")
    .split(".")
    .pop();

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

// The files in a dropped folder, each as a pair of its path and itself.
async function within(entry) {
  const read = () => new Promise((resolve, reject) => entry.file(resolve, reject));
  if (entry.isFile) return [[entry.fullPath.slice(1), await read()]];
  const [reader, files] = [entry.createReader(), []];
  for (
    let some;
    (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;
  ) {
    for (const each of some) if (!each.name.startsWith(".")) files.push(...(await within(each)));
  }
  return files;
}

// Chromium will not read a file that has changed since it was chosen. Firefox reads it, but goes on
// giving its former size.
async function isStale(file) {
  const part = file.size < READ_WHOLE ? file : file.slice(-1);
  return part.arrayBuffer().then(
    (read) => read.byteLength !== part.size,
    () => true,
  );
}

export class FileList {
  constructor(card, files, changed) {
    Object.assign(this, { card, files, changed, stale: new Set() });
    const chooser = (properties, take) => {
      const onchange = ({ target }) => {
        take([...target.files]);
        target.value = ""; // so that the same file can be chosen again
      };
      return make("input", { type: "file", multiple: true, hidden: true, onchange, ...properties });
    };
    const ofFiles = chooser({ id: "files" }, (chosen) => this.add(chosen));
    const ofFolder = chooser({ id: "folder", webkitdirectory: true }, (chosen) =>
      this.addFolder(chosen.map((file) => [file.webkitRelativePath, file])),
    );
    this.input = button("Choose files", () => ofFiles.click());
    this.list = make("ol.files");
    this.remark = make("p.hint", { role: "status" });
    this.fault = make("p.fault", { role: "alert" });
    const drop = make(
      "div.drop",
      {},
      make("p", {}, "Drop files or a folder anywhere"),
      make(
        "div.buttons",
        {},
        this.input,
        button("Choose a folder", () => ofFolder.click()),
        ofFiles,
        ofFolder,
      ),
      make("small", {}, `It reads ${card.reads.join(", ")}.`),
    );
    this.element = make("div.field", {}, this.list, this.remark, this.fault, drop);
    this.draw();
  }

  complain(message) {
    fill(this.fault, message);
  }

  // A file takes the place of one with its name, and a user's own files that of the example.
  add(chosen) {
    const kept = this.files.filter((file) => !file.example);
    const earlier = new Map(kept.map((file, index) => [file.name, index]));
    for (const file of chosen.toSorted((a, b) => byName(a.name, b.name))) {
      kept[earlier.get(file.name) ?? kept.length] = file;
      earlier.delete(file.name);
    }
    this.files.splice(0, Infinity, ...kept);
    this.update();
  }

  // As in the shell, a folder stands for the files that the task reads. One that reads folders
  // whole also gets their paths, which may say whose a file is.
  addFolder(found) {
    const { reads, reads_folders: whole, unsent } = this.card;
    const isRead = ([path]) =>
      whole ? !(unsent && new RegExp(unsent, "i").test(path)) : reads.includes(suffixOf(path));
    const placed = ([path, file]) =>
      whole ? new File([file], path, { lastModified: file.lastModified }) : file;
    const seen = found.filter(([path]) => !path.includes("/."));
    const read = seen.filter(isRead).map(placed);
    this.add(read);
    if (!seen.length) fill(this.remark, "The folder is empty.");
    else if (read.length < seen.length)
      fill(this.remark, `Left out: ${count(seen.length - read.length, "file")} of other kinds.`);
  }

  async drop(transfer) {
    const items = [...transfer.items].filter((item) => item.kind === "file");
    const pairs = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]); // both are gone after a wait
    const folders = pairs.filter(([entry]) => entry?.isDirectory).map(([entry]) => entry);
    this.add(pairs.filter(([entry]) => !entry?.isDirectory).map(([, file]) => file));
    try {
      if (folders.length) this.addFolder((await Promise.all(folders.map(within))).flat());
    } catch {
      this.complain("That folder could not be read. Choose its files instead.");
    }
  }

  // Whether all of some files are as they were chosen. The others are marked.
  async check(files) {
    this.stale.clear();
    for (const file of files) if (await isStale(file)) this.stale.add(file);
    if (!this.stale.size) return true;
    this.draw();
    const names = [...this.stale]
      .slice(0, 3)
      .map((file) => file.name)
      .join(", ");
    this.complain(`${names} has changed or moved since it was chosen. Choose it again.`);
    return false;
  }

  update() {
    fill(this.remark);
    fill(this.fault);
    this.draw();
    this.changed();
  }

  move(from, to) {
    const [file] = this.files.splice(from, 1);
    if (to !== undefined) this.files.splice(to, 0, file);
    this.update();
    const tools = this.list.children[to]?.querySelectorAll("button:enabled");
    (
      [...(tools ?? [])].find((tool) => tool.textContent === (to < from ? "\u2191" : "\u2193")) ??
      tools?.[0] ??
      this.input
    ).focus();
  }

  draw() {
    const { files } = this;
    const tool = (sign, ariaLabel, disabled, act) =>
      Object.assign(button(sign, act, "icon"), { ariaLabel, disabled });
    const row = (file, at) =>
      make(
        this.stale.has(file) ? "li.stale" : "li",
        {},
        make("span", {}, file.name),
        make("small", {}, this.stale.has(file) ? "changed" : bytes(file.size)),
        files.length > 1 && [
          tool("\u2191", `Move ${file.name} up`, at === 0, () => this.move(at, at - 1)),
          tool("\u2193", `Move ${file.name} down`, at === files.length - 1, () =>
            this.move(at, at + 1),
          ),
        ],
        tool("\u00d7", `Remove ${file.name}`, false, () => this.move(at)),
      );
    fill(this.list, files.map(row)).hidden = !files.length;
  }
}
