// The controls, and what is chosen with them: the cycle, a group of agents and a kind of event.

const LEAP = 25; // cycles, for an arrow key with Shift
const MOST_TOLD = 20; // of the events of one cycle

/** Whether a key belongs to the focused control. All do, apart from a few that it has no use for. */
function isForControl({ target, key, shiftKey }) {
  if (!target.matches("button, select, input") || ["[", "]", "-", "+", "=", "Escape"].includes(key)) return false;
  const isArrow = key === "ArrowLeft" || key === "ArrowRight";
  return !(isArrow && (target.matches("button") || shiftKey));
}

class Player {
  constructor(episode) {
    Object.assign(this, { episode, cycle: episode.first, selected: null, frame: null });
    this.agents = episode.groups.filter(({ level }) => level === "Agent");
    this.arena = new Arena(byId("arena"), episode);
    this.timeline = new Timeline(byId("timeline"), episode);
    this.panel = new Panel(episode, (group) => this.choose(group));
    byId("stage").style.setProperty("--shape", episode.width / episode.height);
    Object.assign(byId("scrubber"), { min: episode.first, max: episode.last });
    byId("scrubber").style.width = `calc(100% - ${this.timeline.left - THUMB}px)`;
    byId("speed").append(...episode.speeds.map((speed) => new Option(`${speed}\u00d7`, speed)));
    byId("speed").value = 1;
    byId("agent").append(new Option("", ""));
    for (const { name, seats } of this.agents) byId("agent").append(new Option(name, seats[0]));
    byId("kind").append(new Option("all events", ""), ...episode.events.map(({ name }, k) => new Option(name, k)));
    this.listen();
    this.select(null);
    if (!episode.events.length) for (const part of document.querySelectorAll(".events")) part.remove();
  }

  listen() {
    const { episode, timeline } = this;
    const clicks = {
      play: () => this.toggle(),
      back: () => this.stopAt(this.cycle - 1),
      step: () => this.stopAt(this.cycle + 1),
      previous: () => this.stopAt(this.stops[0][countUpTo(this.stops[0], this.cycle - 1) - 1] ?? this.cycle),
      next: () => this.stopAt(this.stops[0][countUpTo(this.stops[0], this.cycle)] ?? this.cycle),
      arena: (event) => this.selectSeat(this.arena.agentAt(event.offsetX, event.offsetY, this.cycle)),
    };
    for (const [id, obey] of Object.entries(clicks)) byId(id).addEventListener("click", obey);
    byId("scrubber").addEventListener("input", ({ target }) => this.stopAt(Number(target.value)));
    byId("agent").addEventListener("change", ({ target }) => this.selectSeat(target.value ? +target.value : null));
    byId("kind").addEventListener("change", () => this.select(this.selected));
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
      a: () => this.select(this.agents[(this.agents.indexOf(this.selected) + 1) % this.agents.length]),
      escape: ({ target }) => {
        target.blur();
        this.select(null);
      },
    };
    document.addEventListener("keydown", (event) => {
      const obey = keys[event.key.toLowerCase()];
      // Some keyboards need Alt or AltGr for a bracket.
      const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(event.key);
      if (!obey || isShortcut || event.metaKey || isForControl(event)) return;
      event.preventDefault();
      obey(event);
    });
    for (const part of [byId("stage"), timeline.canvas]) new ResizeObserver(() => this.show()).observe(part);
  }

  shiftSpeed(notches) {
    const menu = byId("speed");
    menu.selectedIndex = clamp(menu.selectedIndex + notches, 0, menu.length - 1);
  }

  /** A row of the standings. On a phone the picture may have been scrolled away by then. */
  choose(group) {
    this.select(group === this.selected ? null : group);
    if (this.selected && byId("stage").getBoundingClientRect().top < 0) window.scrollTo(0, 0);
  }

  selectSeat(seat) {
    this.select(this.agents.find(({ seats }) => seats[0] === seat) ?? null);
  }

  /** A group, or null for nobody. Stepping by events then keeps to its events of the chosen kind. */
  select(group) {
    const { events } = this.episode, kind = events[byId("kind")?.value];
    this.selected = group;
    this.kinds = kind ? [kind] : events;
    this.stops = this.episode.stopsOf(this.kinds, group);
    byId("agent").options[0].text = group?.seats.length > 1 ? group.name : "Click an agent, or choose one";
    byId("agent").value = group?.seats.length === 1 ? group.seats[0] : "";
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
    const { episode, cycle, selected } = this, [cycles, stories] = this.stops, count = countUpTo(cycles, cycle);
    const isAtStop = this.frame === null && cycles[count - 1] === cycle;
    const involved = new Set(isAtStop ? stories[count - 1].flatMap(({ discs }) => discs) : []);
    this.arena.draw(cycle, selected?.seats ?? [], [...involved]);
    this.timeline.draw(cycle, selected, this.kinds);
    this.panel.show(cycle, selected, this.frame !== null);
    if (episode.events.length) this.tell(count, isAtStop);
    byId("scrubber").value = cycle;
    write(byId("play"), this.frame === null ? "Play" : "Pause");
    const scores = valueAt(episode.scores, cycle);
    const words = [valueAt(episode.status, cycle), `cycle ${cycle.toLocaleString("en")}`];
    byId("status").replaceChildren(
      ...scores.map(([label, value, , colour]) => element("b", `${label} ${value}`, colour)),
      ...words.filter(Boolean).map((part) => element("span", part)),
    );
  }

  /** Of the latest stop, which is number `count`. */
  tell(count, isAtStop) {
    const [cycles, stories] = this.stops, place = byId("story"), number = (value) => value.toLocaleString("en");
    const whose = this.selected ? ` for ${this.selected.name}` : "";
    const event = this.kinds.length < this.episode.events.length ? "event of this kind" : "event";
    let words = cycles.length ? `The first ${event}${whose} is at cycle ${number(cycles[0])}.` : `There is no ${event}${whose}.`;
    if (count) {
      const told = [...new Set(stories[count - 1].map(({ text }) => text))], rest = told.splice(MOST_TOLD).length;
      if (rest) told.push(`and ${number(rest)} more`);
      words = `Cycle ${number(cycles[count - 1])}: ${told.join("; ")} (${number(count)} of ${number(cycles.length)}${whose}).`;
    }
    place.ariaLive = this.frame === null ? "polite" : "off";
    place.classList.toggle("now", isAtStop);
    write(place, words);
  }
}

const player = Episode.read(byId("data").textContent).then((episode) => new Player(episode));
player.catch((error) => (byId("status").textContent = `This replay cannot be shown: ${error}`));
