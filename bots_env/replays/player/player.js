// The controls, and the words beside the picture. Words only ever become text nodes.

const LEAP = 25; // cycles, for an arrow key with Shift

function element(tag, words, colour = "") {
  const made = document.createElement(tag);
  made.textContent = words;
  made.style.color = colour;
  return made;
}

function fillList(list, rows) {
  list.replaceChildren(...rows.flatMap(([label, words]) => [element("dt", label), element("dd", words)]));
}

const teamOf = ({ name }) => name.slice(0, name.lastIndexOf("_"));

class Player {
  constructor(episode) {
    Object.assign(this, { episode, cycle: episode.first, selected: null, frame: null });
    this.arena = new Arena(byId("arena"), episode);
    this.timeline = new Timeline(byId("timeline"), episode);
    byId("stage").style.setProperty("--shape", episode.width / episode.height);
    Object.assign(byId("scrubber"), { min: episode.first, max: episode.last });
    byId("scrubber").style.width = `calc(100% - ${this.timeline.left - THUMB}px)`;
    byId("speed").append(...episode.speeds.map((speed) => new Option(`${speed}\u00d7`, speed)));
    byId("speed").value = 1;
    byId("agent").append(new Option("Click an agent, or choose one", ""));
    for (const seat of episode.agents) {
      const { name, policy } = episode.seats[seat];
      byId("agent").append(new Option(`${name}: ${policy}`, seat));
    }
    byId("previous").hidden = byId("next").hidden = !episode.events.length;
    fillList(byId("facts"), episode.facts);
    this.listen();
    this.show();
  }

  listen() {
    const { episode, timeline } = this;
    const clicks = {
      play: () => this.toggle(),
      back: () => this.stopAt(this.cycle - 1),
      step: () => this.stopAt(this.cycle + 1),
      previous: () => this.stopAt(episode.eventFrom(this.cycle, -1, this.selected)),
      next: () => this.stopAt(episode.eventFrom(this.cycle, 1, this.selected)),
      arena: (event) => this.select(this.arena.agentAt(event.offsetX, event.offsetY, this.cycle)),
    };
    for (const [id, obey] of Object.entries(clicks)) byId(id).addEventListener("click", obey);
    byId("scrubber").addEventListener("input", ({ target }) => this.stopAt(Number(target.value)));
    byId("agent").addEventListener("change", ({ target }) => this.select(target.value ? +target.value : null));
    // A finger may be about to scroll the page, so it counts once it has moved sideways or lifted.
    const follow = (event) => this.stopAt(timeline.cycleAt(event.offsetX));
    let pressedAt = null;
    timeline.canvas.addEventListener("pointerdown", (event) => {
      timeline.canvas.setPointerCapture(event.pointerId);
      pressedAt = event.pointerType === "touch" ? event.offsetX : null;
      if (pressedAt === null) follow(event);
    });
    for (const kind of ["pointermove", "pointerup"]) {
      timeline.canvas.addEventListener(kind, (event) => {
        if (kind === "pointerup" || Math.abs(event.offsetX - pressedAt) > 12) pressedAt = null;
        if (pressedAt === null && timeline.canvas.hasPointerCapture(event.pointerId)) follow(event);
      });
    }

    const keys = {
      " ": clicks.play,
      p: clicks.play,
      arrowleft: (event) => this.stopAt(this.cycle - (event.shiftKey ? LEAP : 1)),
      arrowright: (event) => this.stopAt(this.cycle + (event.shiftKey ? LEAP : 1)),
      "[": clicks.previous,
      "]": clicks.next,
      home: () => this.stopAt(episode.first),
      end: () => this.stopAt(episode.last),
      "-": () => this.shiftSpeed(-1),
      "+": () => this.shiftSpeed(1),
      "=": () => this.shiftSpeed(1),
      a: () => this.select(episode.agents[(episode.agents.indexOf(this.selected) + 1) % episode.agents.length]),
      escape: () => this.select(null),
    };
    document.addEventListener("keydown", (event) => {
      const obey = keys[event.key.toLowerCase()];
      // Some keyboards need Alt or AltGr for a bracket.
      const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(event.key);
      if (!obey || isShortcut || event.metaKey) return;
      event.preventDefault();
      obey(event);
    });
    new ResizeObserver(() => this.show()).observe(byId("stage"));
  }

  shiftSpeed(notches) {
    const menu = byId("speed");
    menu.selectedIndex = clamp(menu.selectedIndex + notches, 0, menu.length - 1);
  }

  select(seat) {
    this.selected = seat;
    byId("agent").value = seat ?? "";
    this.show();
  }

  stopAt(cycle) {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    this.cycle = clamp(cycle, this.episode.first, this.episode.last);
    this.show();
  }

  toggle() {
    const { first, last, fps } = this.episode;
    if (this.frame !== null) return this.stopAt(this.cycle);
    let exact = this.cycle < last ? this.cycle : first, before = null;
    const advance = (now) => {
      exact += (Math.min(now - (before ?? now), 200) / 1000) * fps * byId("speed").value;
      before = now;
      if (exact >= last) return this.stopAt(last);
      this.frame = requestAnimationFrame(advance);
      if (this.cycle === Math.floor(exact)) return;
      this.cycle = Math.floor(exact);
      this.show();
    };
    this.frame = requestAnimationFrame(advance);
    this.show();
  }

  show() {
    const { episode, cycle, selected } = this;
    this.arena.draw(cycle, selected);
    this.timeline.draw(cycle, selected);
    byId("scrubber").value = cycle;
    byId("play").textContent = this.frame === null ? "Play" : "Pause";
    const scores = valueAt(episode.scores, cycle);
    const words = [valueAt(episode.status, cycle), `cycle ${cycle.toLocaleString("en")}`];
    byId("status").replaceChildren(
      ...scores.map(([label, value, , colour]) => element("b", `${label} ${value}`, colour)),
      ...words.filter(Boolean).map((part) => element("span", part)),
    );
    fillList(byId("details"), selected === null ? this.teamRows() : this.agentRows());
  }

  teamRows() {
    const { episode, cycle } = this, teams = episode.seats.map(teamOf), names = [...new Set(teams)];
    return episode.events.map((event) => {
      const totals = names.map((team) => episode.tally(event, cycle, (seat) => teams[seat] === team));
      const each = names.map((team, k) => `${team} ${totals[k]}`);
      return [event.name, names.length > 1 ? each.join(", ") : totals[0]];
    });
  }

  agentRows() {
    const { episode, cycle, selected } = this, notes = valueAt(episode.notes[selected], cycle);
    const own = (event) => episode.tally(event, cycle, (seat) => seat === selected);
    return [
      ["policy", episode.seats[selected].policy],
      ["in sight", episode.inSight(selected, cycle).length],
      ...(episode.bits ? [["says", episode.message(selected, cycle).map((bit) => "-0+"[bit + 1]).join(" ")]] : []),
      ...new Map([
        ...episode.events.map((event) => [event.name, own(event)]),
        ...valueAt(episode.labels, cycle).map((label, k) => [label, notes[k]]),
      ]),
    ];
  }
}

const player = Episode.read(byId("data").textContent).then((episode) => new Player(episode));
player.catch((error) => (byId("status").textContent = `This replay cannot be shown: ${error}`));
