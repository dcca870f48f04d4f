// The scores over time, a lane of marks for each kind of event, the cycles' numbers, and the present one.

const PLOT_HEIGHT = 58, LANE_HEIGHT = 15;
const FONT = "11px system-ui, sans-serif", WIDEST_LABEL = 110, MOST_LANES = 4;
const THUMB = 8; // half the width of the scrubber's, so that the two line up

class Timeline {
  constructor(canvas, episode) {
    Object.assign(this, { canvas, episode, still: document.createElement("canvas") });
    this.low = this.high = 0;
    for (const [, , value] of episode.scores[1].flat()) {
      [this.low, this.high] = [Math.min(this.low, value ?? 0), Math.max(this.high, value ?? 0)];
    }
    if (this.low === this.high) this.high++;
    const hasScores = episode.scores[1].some((scores) => scores.length);
    this.plotHeight = hasScores ? (window.innerHeight < 480 ? 0.6 : 1) * PLOT_HEIGHT : 0;
    const pen = Object.assign(canvas.getContext("2d"), { font: FONT });
    const widest = (lanes) => Math.ceil(Math.max(...lanes.map(([label]) => pen.measureText(label).width + 8)));
    this.lanes = episode.events.map((event) => [event.name, [event]]); // each label, and its kinds
    if (this.lanes.length > MOST_LANES || widest(this.lanes) > WIDEST_LABEL) this.lanes = [["events", episode.events]];
    this.left = Math.max(widest(this.lanes), 44);
    canvas.style.height = `${this.plotHeight + LANE_HEIGHT * this.lanes.length || LANE_HEIGHT}px`;
  }

  get span() {
    return this.canvas.clientWidth - this.left - THUMB;
  }

  xOf(cycle) {
    const { first, last } = this.episode;
    return this.left + (this.span * (cycle - first)) / (last - first);
  }

  cycleAt(x) {
    const { first, last } = this.episode;
    return Math.round(first + ((x - this.left) / this.span) * (last - first));
  }

  /** The first and the last cycle, and as many round ones between as have room. */
  get ticks() {
    const { first, last } = this.episode, room = 20 + 8 * last.toLocaleString("en").length;
    const least = Math.max(((last - first) * room) / Math.max(this.span, 1), 1), power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find((factor) => factor * power >= least) * power, ticks = [first];
    for (let at = Math.ceil((first + least) / step) * step; at <= last - least; at += step) ticks.push(at);
    return [...ticks, last];
  }

  /** All but the cursor is drawn again only for a new size or a new choice of group or of kinds. */
  draw(cycle, selected, kinds) {
    const { canvas, still } = this, pen = contextOf(canvas);
    const key = [canvas.clientWidth, canvas.width, selected?.name, kinds.map(({ name }) => name)].join();
    if (!canvas.width) return;
    if (key === this.key) {
      pen.drawImage(still, 0, 0, canvas.clientWidth, canvas.clientHeight);
    } else {
      Object.assign(pen, { font: FONT, textAlign: "right", textBaseline: "middle" });
      if (this.plotHeight) this.drawScores(pen);
      else this.drawStrip(pen, 0, LANE_HEIGHT - 2, []);
      const chosen = new Set(selected?.seats ?? this.episode.agents);
      this.lanes.forEach(([label, events], lane) => {
        const top = this.plotHeight + lane * LANE_HEIGHT;
        this.drawStrip(pen, top, LANE_HEIGHT - 2, [[label, top + LANE_HEIGHT / 2 - 1]]);
        for (const event of events) this.drawMarks(pen, event, top, chosen, kinds.includes(event) ? 1 : 0.25);
      });
      Object.assign(still, { width: canvas.width, height: canvas.height });
      still.getContext("2d").drawImage(canvas, 0, 0);
      this.number();
      this.key = key;
    }
    pen.fillStyle = themed("white");
    pen.fillRect(this.xOf(cycle) - 0.75, 0, 1.5, canvas.clientHeight);
  }

  number() {
    const { first, last } = this.episode;
    byId("numbers").replaceChildren(
      element("span", "cycle"),
      ...this.ticks.map((cycle) => {
        const number = element("span", cycle.toLocaleString("en"));
        number.style.left = `${this.xOf(cycle)}px`;
        number.style.translate = cycle === last ? `calc(${THUMB}px - 100%)` : cycle === first ? "-3px" : "-50%";
        return number;
      }),
    );
  }

  drawStrip(pen, top, height, labels) {
    pen.fillStyle = themed("floor");
    pen.fillRect(this.left, top, this.span, height);
    pen.fillStyle = themed("muted");
    for (const [words, y] of labels) pen.fillText(words, this.left - 6, y, this.left - 6);
  }

  drawScores(pen) {
    const { low, high, plotHeight, episode } = this, [cycles, values] = episode.scores;
    const yOf = (value) => 7 + ((plotHeight - 17) * (high - value)) / (high - low);
    const ends = [low, high].map((value) => [String(Number(value.toPrecision(3))), yOf(value)]);
    this.drawStrip(pen, 0, plotHeight - 3, ends);
    const longest = values.reduce((most, scores) => (scores.length > most.length ? scores : most));
    longest.forEach(([, , , colour], which) => {
      const aside = 2 * which - (longest.length - 1); // so that equal scores lie side by side
      pen.beginPath();
      cycles.forEach((cycle, k) => {
        const value = values[k][which]?.[2] ?? null;
        if (value === null) return;
        pen.lineTo(this.xOf(cycle), yOf(value) + aside);
        pen.lineTo(this.xOf(cycles[k + 1] ?? episode.last), yOf(value) + aside);
      });
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5, lineJoin: "round" }).stroke();
    });
  }

  /** A mark has its agent's colour. Only the events of the chosen seats are marked. */
  drawMarks(pen, { cycles, seats }, top, chosen, strength) {
    const { episode } = this;
    pen.globalAlpha = strength;
    cycles.forEach((cycle, k) => {
      if (cycle < episode.first || !chosen.has(seats[k])) return;
      pen.fillStyle = episode.look(seats[k], cycle).colour;
      pen.fillRect(this.xOf(cycle) - 0.75, top + 1, 1.5, LANE_HEIGHT - 4);
    });
    pen.globalAlpha = 1;
  }
}
