const field = (id) => document.getElementById(id);
const cards = [];
let queue = Promise.resolve(); // one request at a time, so that a large drop cannot fill the service's queue

async function ask(route, file, options) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ file, model: field("model").value, ...options })) {
    if (value) body.append(name, value);
  }
  const headers = field("key").value ? { Authorization: `Bearer ${field("key").value}` } : {};
  const response = await fetch(`v1/${route}`, { method: "POST", body, headers });
  if (response.status === 401) {
    field("key-field").hidden = false;
    throw new Error("Enter the API key above.");
  }
  if (!response.ok) throw new Error((await response.json()).detail.replace(/^file: /, ""));
  return response;
}

function background() {
  const choice = field("background").value;
  if (choice === "photo") return { background_file: field("backdrop").files[0] };
  return { background: choice === "colour" ? field("colour").value : choice };
}

function show(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  image.hidden = false;
}

class Card {
  version = 0;

  constructor(file) {
    this.file = file;
    this.element = field("card").content.firstElementChild.cloneNode(true);
    this.part("h2").textContent = file.name;
    this.part(".download").download = `${file.name.replace(/\.[^.]*$/, "")}.cut.png`;
    this.part(".before").onerror = () => this.part(".compare").replaceChildren(this.part(".after")); // HEIC, TIFF
    show(this.part(".before"), file);
    this.part("input").oninput = ({ target }) => this.part(".compare").style.setProperty("--split", `${target.value}%`);
    this.part("details").ontoggle = () => this.explain();
    field("results").prepend(this.element);
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  report(text, failed = false) {
    this.part(".status").textContent = text;
    this.part(".status").classList.toggle("failed", failed);
  }

  cut() {
    const version = ++this.version;
    this.element.ariaBusy = "true";
    this.report("Working…");
    queue = queue.then(async () => {
      if (version !== this.version) return;
      try {
        const response = await ask("cut", this.file, background());
        show(this.part(".after"), await response.blob());
        this.part(".download").href = this.part(".after").src;
        this.part(".result").hidden = false;
        this.report(`Confidence ${Math.round(100 * response.headers.get("X-Standout-Confidence"))}%`);
        await this.explain();
      } catch (error) {
        this.part(".result").hidden = true;
        this.report(error.message, true);
      }
      this.element.ariaBusy = String(version !== this.version);
    });
  }

  async explain() {
    if (!this.part("details").open) return;
    try {
      show(this.part(".stages"), await (await ask("explain", this.file, {})).blob());
    } catch (error) {
      this.report(error.message, true);
    }
  }
}

function add(files) {
  for (const file of files) {
    cards.push(new Card(file));
    cards.at(-1).cut();
  }
}

field("options").onsubmit = (event) => event.preventDefault();
field("options").onchange = ({ target }) => {
  if (target.id === "pick") {
    add(target.files);
    target.value = "";
    return;
  }
  field("colour-field").hidden = field("background").value !== "colour";
  field("photo-field").hidden = field("background").value !== "photo";
  for (const card of cards) card.cut();
};
document.addEventListener("paste", (event) => add(event.clipboardData.files));
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") add(event.dataTransfer.files);
  });
}
