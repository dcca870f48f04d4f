// The words beside the picture: the legend, the standings and the selected. Words only ever become text nodes.

const SVG = byId("blank").namespaceURI; // from an element, so that the page holds no address

function element(tag, words = "", colour = "") {
  const made = document.createElement(tag);
  made.textContent = words;
  made.style.color = colour;
  return made;
}

/** Words that have not changed are left, so that they can be selected while it plays. */
function write(place, words) {
  if (place.textContent !== words) place.textContent = words;
}

function fillList(list, rows) {
  list.replaceChildren(...rows.flatMap(([label, words]) => [element("dt", label), element("dd", words)]));
}

/** A picture of the strokes that legend.py gave. */
function sampleOf(strokes, [width, height]) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS(SVG, tag);
    for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
    return made;
  };
  const box = [-width / 2, -height / 2, width, height];
  const picture = shape("svg", { width, height, viewBox: box.join(" "), "aria-hidden": true });
  for (const [[x1, y1], [x2, y2], radius, colour] of strokes) {
    picture.append(shape("line", { x1, y1, x2, y2, stroke: `rgb(${colour})`, "stroke-width": 2 * radius }));
  }
  return picture;
}

class Panel {
  /** `choose` is called with the group of a row that is chosen. */
  constructor(episode, choose) {
    Object.assign(this, { episode, isPointedAt: false });
    fillList(byId("facts"), episode.facts);
    let body = null, above = null;
    this.rows = episode.places.map((place) => {
      const { level } = episode.groups[valueAt(place, episode.first)[0]];
      if (level !== above) {
        body = byId("table").createTBody();
        const heads = [level, ...episode.columns].map((words) => element("th", words));
        body.insertRow().append(...heads.map((head) => Object.assign(head, { scope: "col" })));
        above = level;
      }
      const line = body.insertRow(), name = Object.assign(element("th"), { scope: "row" });
      const row = { line, button: element("button"), hint: element("small"), group: null };
      name.append(row.button, " ", row.hint);
      line.append(name, ...episode.columns.map(() => element("td")));
      line.addEventListener("click", () => choose(row.group));
      return row;
    });
    byId("table").addEventListener("pointerenter", () => (this.isPointedAt = true));
    byId("table").addEventListener("pointerleave", () => (this.isPointedAt = false));
  }

  /** `selected` is a group or null. */
  show(cycle, selected, isPlaying) {
    this.cycle = cycle;
    this.showLegend();
    this.showStandings(selected, isPlaying && this.isPointedAt);
    fillList(byId("details"), selected?.seats.length === 1 ? this.agentRows(selected.seats[0]) : []);
  }

  showLegend() {
    const { episode, cycle } = this, entries = valueAt(episode.legend, cycle);
    write(byId("goal"), valueAt(episode.goal, cycle));
    if (entries === this.entries) return;
    this.entries = entries;
    byId("marks").replaceChildren(
      ...entries.map(([meaning, strokes]) => {
        const item = element("li");
        item.append(sampleOf(strokes, episode.sample_size), element("span", meaning));
        return item;
      }),
    );
  }

  /** With `keepsOrder` only the figures change, so that a row can be clicked. The focus follows its group. */
  showStandings(selected, keepsOrder) {
    const { episode, cycle, rows } = this, chosen = new Set(selected?.seats);
    const ranked = episode.places.map((place) => valueAt(place, cycle));
    const figures = new Map(ranked.map(([index, ...cells]) => [episode.groups[index], cells]));
    const focused = rows.find(({ button }) => button === document.activeElement)?.group;
    if (!keepsOrder) [...figures.keys()].forEach((group, k) => (rows[k].group = group));
    write(byId("when"), `at cycle ${cycle.toLocaleString("en")}`);
    write(byId("note"), valueAt(episode.note, cycle));
    for (const { line, button, hint, group } of rows) {
      write(button, group.name);
      write(hint, group.hint);
      episode.columns.forEach((_, k) => write(line.cells[k + 1], figures.get(group)?.[k] ?? ""));
      button.ariaPressed = group === selected;
      line.classList.toggle("chosen", group === selected || (group.level === "Agent" && chosen.has(group.seats[0])));
      if (group === focused) button.focus({ preventScroll: true });
    }
  }

  agentRows(seat) {
    const { episode, cycle } = this, notes = valueAt(episode.notes[seat], cycle);
    return [
      ["policy", episode.seats[seat].policy],
      ["in sight", episode.inSight(seat, cycle).length],
      ...(episode.bits ? [["says", episode.message(seat, cycle).map((bit) => "-0+"[bit + 1]).join(" ")]] : []),
      ...new Map([
        ...episode.events.map((event) => [event.name, episode.tally(event, cycle, seat)]),
        ...valueAt(episode.labels, cycle).map((label, k) => [label, notes[k]]),
      ]),
    ];
  }
}
