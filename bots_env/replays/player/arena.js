// The picture of one cycle.

const CLICK_SLACK = 18; // pixels, since the target is moving and may be under a finger
const MOST_NAMES = 12; // that are written in the arena at once

class Arena {
  constructor(canvas, episode) {
    Object.assign(this, { canvas, episode });
    for (const name of ["floor", "grid", "wall", "white", "outside", "event"]) this[name] = themed(name);
  }

  get scale() {
    const { canvas, episode } = this;
    return Math.min((canvas.clientWidth - 2) / episode.width, (canvas.clientHeight - 2) / episode.height);
  }

  get radius() {
    return Math.max(this.episode.radius * this.scale, this.episode.present.length > 2000 ? 0.6 : 2);
  }

  toPixels([x, y]) {
    const { canvas, episode, scale } = this;
    return [
      canvas.clientWidth / 2 + (x - episode.width / 2) * scale,
      canvas.clientHeight / 2 + (y - episode.height / 2) * scale,
    ];
  }

  centre(disc, cycle) {
    return this.toPixels(this.episode.position(disc, cycle));
  }

  agentAt(x, y, cycle) {
    let nearest = null, least = this.radius + CLICK_SLACK;
    for (const seat of this.episode.agents) {
      const [u, v] = this.centre(seat, cycle), distance = Math.hypot(u - x, v - y);
      if (distance <= least) [nearest, least] = [seat, distance];
    }
    return nearest;
  }

  /** `selected` lists seats, and `involved` the discs of an event. */
  draw(cycle, selected, involved) {
    this.pen = contextOf(this.canvas);
    this.pen.lineCap = "round";
    this.pen.textAlign = "center";
    this.pen.textBaseline = "middle";
    this.drawFloor(cycle);
    const { episode } = this;
    for (const disc of episode.inPlay) this.drawTrail(disc, cycle);
    const arrows = valueAt(episode.arrows, cycle);
    for (let k = 0; k < arrows.length; k += 2) {
      const [tail, head] = [arrows[k], arrows[k + 1]];
      const short = this.radius * (episode.look(head, cycle).size + 0.2);
      const ends = [this.centre(tail, cycle), this.centre(head, cycle)];
      this.arrow(...ends, short, episode.look(tail, cycle).colour, 0.75);
    }
    for (const disc of episode.inPlay) this.drawDisc(disc, cycle);
    if (selected.length === 1) this.drawSight(selected[0], cycle);
    for (const seat of selected) this.ring(this.centre(seat, cycle), this.radius + 4, 2.5, 1);
    for (const disc of involved) this.ring(this.centre(disc, cycle), this.radius + 8, 3, 1, this.event);
    if (this.radius >= 3) {
      for (const [disc, words] of valueAt(episode.captions, cycle)) this.drawCaption(disc, words, cycle);
      for (const seat of episode.agents) this.drawMessage(seat, cycle);
    }
    this.drawNames(involved.length ? involved : selected, cycle);
    this.drawBanner(valueAt(episode.banner, cycle));
  }

  drawFloor(cycle) {
    const { episode, pen } = this, whole = [0, 0, episode.width, episode.height];
    this.box(whole, this.floor, 1, 0);
    const spacing = Math.max(episode.width, episode.height) / 10;
    for (let at = spacing; at < 9.5 * spacing; at += spacing) {
      const line = (from, to) => this.line(this.toPixels(from), this.toPixels(to), 1, this.grid, 1);
      if (at < episode.width) line([at, 0], [at, episode.height]);
      if (at < episode.height) line([0, at], [episode.width, at]);
    }
    this.box(whole, this.wall, 0, 1);
    for (const [x0, y0, x1, y1, colour, label] of valueAt(episode.zones, cycle)) {
      this.box([x0, y0, x1, y1], colour, 0.16, 0.6);
      const width = (x1 - x0) * this.scale;
      pen.font = `${clamp(width / 9, 11, 18)}px system-ui, sans-serif`;
      if (0.7 * pen.measureText(label).width < width - 4) {
        pen.fillText(label, ...this.toPixels([(x0 + x1) / 2, (y0 + y1) / 2]), width - 4);
      }
    }
  }

  drawTrail(disc, cycle) {
    const { episode } = this, { colour, size } = episode.look(disc, cycle);
    this.pen.lineCap = "butt";
    for (let end = Math.max(cycle - episode.trail + 2, episode.first + 1); end <= cycle; end++) {
      if (!episode.move(disc, end).some(Boolean)) continue;
      const freshness = 1 - (cycle - end + 1) / episode.trail;
      const width = 2 * Math.min(this.radius * size, 24) * (0.1 + 0.45 * freshness);
      this.line(this.centre(disc, end - 1), this.centre(disc, end), width, colour, 0.42 * freshness);
    }
    this.pen.lineCap = "round";
  }

  drawDisc(disc, cycle) {
    const { episode } = this, { colour, size, hollow } = episode.look(disc, cycle);
    const [x, y] = this.centre(disc, cycle), radius = this.radius * size;
    this.dot([x, y], radius, colour, 1);
    if (hollow) this.dot([x, y], radius - Math.max(radius / 5, 1), this.floor, 0.8);
    if (disc < episode.seats.length && this.radius >= 3) {
      const [dx, dy] = episode.move(disc, cycle);
      const reach = (0.52 * radius) / Math.max(Math.hypot(dx, dy), episode.max_speed / 4);
      this.dot([x + dx * reach, y + dy * reach], 0.22 * radius, hollow ? colour : this.floor, 1);
    }
  }

  drawCaption(disc, words, cycle) {
    if (!this.episode.present[disc]) return;
    const [x, y] = this.centre(disc, cycle), size = clamp(1.1 * this.radius, 10, 20);
    const below = y + this.radius * this.episode.look(disc, cycle).size + 0.7 * size;
    this.pen.font = `bold ${size}px system-ui, sans-serif`;
    this.plate(words, x, below, size);
  }

  /** Each agent's name is on a stalk, on the first side where neither covers another name or named agent. */
  drawNames(discs, cycle) {
    const { episode, pen, canvas, radius } = this, seats = discs.filter((disc) => disc < episode.seats.length);
    if (seats.length > MOST_NAMES) return;
    // A box is its middle, and half of its width and height.
    const meet = ([x, y, w, h], [u, v, a, b]) => Math.abs(x - u) < w + a && Math.abs(y - v) < h + b;
    const taken = seats.map((seat) => [...this.centre(seat, cycle), radius, radius]), reach = radius + 15;
    pen.font = "bold 12px system-ui, sans-serif";
    seats.forEach((seat, k) => {
      const { name } = episode.seats[seat], [x, y] = taken[k], half = pen.measureText(name).width / 2 + 3;
      const places = [[0, -1], [0, 1], [1, 0], [-1, 0]].map(([dx, dy]) => ({
        ends: [radius, reach].map((far) => [x + dx * far, y + dy * far]),
        stalk: [x + (dx * reach) / 2, y + (dy * reach) / 2, Math.abs(dx * reach) / 2, Math.abs(dy * reach) / 2],
        box: [clamp(x + dx * (reach + half), half, canvas.clientWidth - half), clamp(y + dy * (reach + 7), 7, canvas.clientHeight - 7), half, 7],
      }));
      const isFree = ({ stalk, box }) => taken.every((other, j) => !meet(box, other) && (j === k || !meet(stalk, other)));
      const { ends, box } = places.find(isFree) ?? places[y < 2 * reach ? 1 : 0];
      this.line(...ends, 1.5, this.white, 1);
      this.plate(name, box[0], box[1], 12);
      taken.push(box);
    });
  }

  /** Words in the present font, on a dark ground, and within the picture. */
  plate(words, x, y, size) {
    const { pen, canvas } = this, width = pen.measureText(words).width + 6;
    x = clamp(x, width / 2, canvas.clientWidth - width / 2);
    y = clamp(y, size / 2, canvas.clientHeight - size / 2);
    this.use(this.outside, 0.75).fillRect(x - width / 2, y - 0.6 * size, width, 1.2 * size);
    this.use(this.white, 1).fillText(words, x, y);
  }

  /** A bubble above an agent that speaks, with +, - or for silence a dot for each bit. */
  drawMessage(seat, cycle) {
    const bits = this.episode.message(seat, cycle);
    if (!bits.some(Boolean)) return;
    const [middle, top] = this.centre(seat, cycle), arm = clamp(0.3 * this.radius, 2.5, 7);
    const y = Math.max(top - this.radius - 2 * arm - 2, 2 * arm);
    const xs = bits.map((_, k) => middle + 3 * arm * (k - (bits.length - 1) / 2));
    this.line([xs[0], y], [xs.at(-1), y], 4 * arm, this.wall, 1);
    this.line([xs[0], y], [xs.at(-1), y], 4 * arm - 2, this.outside, 1);
    xs.forEach((x, k) => {
      if (bits[k] === 0) this.dot([x, y], arm / 4, this.wall, 1);
      if (bits[k] !== 0) this.line([x - arm, y], [x + arm, y], arm / 2, this.white, 1);
      if (bits[k] > 0) this.line([x, y - arm], [x, y + arm], arm / 2, this.white, 1);
    });
  }

  /** Its range of sight, with all else dimmed; a ring round each disc in it; its acceleration. */
  drawSight(seat, cycle) {
    const { episode, pen, radius } = this, centre = this.centre(seat, cycle);
    const range = (episode.seats[seat].sight + episode.radius) * this.scale;
    const [left, top] = this.toPixels([0, 0]);
    pen.save();
    pen.beginPath();
    pen.rect(left, top, episode.width * this.scale, episode.height * this.scale);
    pen.clip();
    pen.moveTo(centre[0] + range, centre[1]);
    pen.arc(...centre, range, 0, 2 * Math.PI);
    this.use(this.outside, 0.5).fill("evenodd");
    this.ring(centre, range, 1.5, 0.5);
    pen.restore();
    for (const disc of episode.inSight(seat, cycle)) {
      this.drawDisc(disc, cycle);
      this.ring(this.centre(disc, cycle), radius + 3.5, 1.3, 0.8);
    }
    const thrust = episode.thrust(seat, cycle), strength = Math.hypot(...thrust);
    const along = (pixels) => centre.map((at, k) => at + (thrust[k] / strength) * pixels);
    if (strength > 0.02) {
      this.arrow(along(radius + 4), along(radius + 4 + 28 * Math.min(strength, 1)), 0, this.white, 1);
    }
  }

  drawBanner(words) {
    if (!words) return;
    const { pen, canvas } = this, [x, y] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
    pen.font = "bold 26px system-ui, sans-serif";
    const width = Math.min(pen.measureText(words).width, 2 * x - 32);
    this.use(this.outside, 0.75).fillRect(x - width / 2 - 16, y - 24, width + 32, 48);
    this.use(this.white, 1).fillText(words, x, y, width);
  }

  use(colour, strength, width = 1) {
    const style = { fillStyle: colour, strokeStyle: colour, globalAlpha: strength, lineWidth: width };
    return Object.assign(this.pen, style);
  }

  box([x0, y0, x1, y1], colour, fill, edge) {
    const place = [...this.toPixels([x0, y0]), (x1 - x0) * this.scale, (y1 - y0) * this.scale];
    this.use(colour, fill).fillRect(...place);
    this.use(colour, edge, 1.5).strokeRect(...place);
  }

  line(from, to, width, colour, strength) {
    this.pen.beginPath();
    this.pen.moveTo(...from);
    this.pen.lineTo(...to);
    this.use(colour, strength, width).stroke();
  }

  circle(centre, radius) {
    this.pen.beginPath();
    this.pen.arc(...centre, Math.max(radius, 0), 0, 2 * Math.PI);
  }

  dot(centre, radius, colour, strength) {
    this.circle(centre, radius);
    this.use(colour, strength).fill();
  }

  ring(centre, radius, width, strength, colour = this.white) {
    this.circle(centre, radius);
    this.use(colour, strength, width).stroke();
  }

  arrow(tail, head, short, colour, strength) {
    const angle = Math.atan2(head[1] - tail[1], head[0] - tail[0]);
    const behind = ([x, y], length, turn) => [
      x - length * Math.cos(angle + turn),
      y - length * Math.sin(angle + turn),
    ];
    const tip = behind(head, short, 0), barb = clamp(0.7 * this.radius, 4, 12);
    const width = clamp(this.radius / 6, 1, 3);
    for (const from of [tail, behind(tip, barb, 0.5), behind(tip, barb, -0.5)]) {
      this.line(from, tip, width, colour, strength);
    }
  }
}
