// The episode, as html.py wrote it. A track is [cycles, values]: each value holds from its cycle on.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  return bytes;
}

/** How many of some ascending cycles are at most `cycle`. */
function countUpTo(cycles, cycle) {
  let low = 0, high = cycles.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (cycles[middle] <= cycle) low = middle + 1;
    else high = middle;
  }
  return low;
}

const valueAt = ([cycles, values], cycle) => values[Math.max(countUpTo(cycles, cycle) - 1, 0)];

/** Size a canvas's pixels to its box, and return a clear context that counts in CSS pixels. */
function contextOf(canvas) {
  const density = window.devicePixelRatio || 1;
  canvas.width = Math.round(canvas.clientWidth * density);
  canvas.height = Math.round(canvas.clientHeight * density);
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  return pen;
}

class Episode {
  static async read(base64) {
    const zipped = new Blob([bytesOf(base64)]).stream();
    return new Episode(await new Response(zipped.pipeThrough(new DecompressionStream("gzip"))).json());
  }

  constructor(data) {
    Object.assign(this, data);
    this.positions = new Uint16Array(bytesOf(data.positions).buffer);
    this.thrusts = new Int8Array(bytesOf(data.thrusts).buffer);
    this.said = new Int8Array(bytesOf(data.said).buffer);
    this.seats = data.seats.map(([name, policy, sight]) => ({ name, policy, sight }));
    this.events = data.events.map(([name, cycles, seats, times, stories]) => ({ name, cycles, seats, times, stories }));
    this.groups = data.groups.map(([level, name, seats, hint]) => ({ level, name, seats, hint }));
    this.inPlay = [...data.present.keys()].filter((disc) => data.present[disc]);
    this.agents = this.inPlay.filter((disc) => disc < this.seats.length);
  }

  position(disc, cycle) {
    const k = 2 * ((cycle - this.first) * this.present.length + disc);
    return [(this.positions[k] * this.width) / 65535, (this.positions[k + 1] * this.height) / 65535];
  }

  /** The move that led to a cycle. A disc that went further than it can was put there. */
  move(disc, cycle) {
    const to = Math.max(cycle, this.first + 1);
    const [x0, y0] = this.position(disc, to - 1), [x1, y1] = this.position(disc, to);
    const slack = (this.width + this.height) / 65535;
    return Math.hypot(x1 - x0, y1 - y0) > this.longest_move + slack ? [0, 0] : [x1 - x0, y1 - y0];
  }

  /** The acceleration that led to a cycle, along the screen, as a share of the strongest. */
  thrust(seat, cycle) {
    const k = 2 * ((cycle - this.first) * this.seats.length + seat);
    return [this.thrusts[k] / 127, this.thrusts[k + 1] / 127];
  }

  /** The bits that a seat said in a cycle, each -1, 1, or 0 for silence. */
  message(seat, cycle) {
    const k = this.bits * ((cycle - this.first) * this.seats.length + seat);
    return [...this.said.subarray(k, k + this.bits)];
  }

  look(disc, cycle) {
    const [colour, size, hollow, solid] = valueAt(this.discs[disc], cycle);
    return { colour, size, hollow, solid };
  }

  inSight(seat, cycle) {
    const [x, y] = this.position(seat, cycle), range = this.seats[seat].sight + 2 * this.radius;
    return this.inPlay.filter((disc) => {
      const [u, v] = this.position(disc, cycle);
      return disc !== seat && Math.hypot(u - x, v - y) <= range && this.look(disc, cycle).solid;
    });
  }

  /** How often an event has happened to a seat, up to a cycle. */
  tally({ cycles, seats, times }, cycle, seat) {
    let total = 0;
    for (let k = countUpTo(cycles, cycle) - 1; k >= 0; k--) if (seats[k] === seat) total += times[k];
    return total;
  }

  /** Where stepping by events stops: [cycles, the stories of each], for some kinds and a group or null. */
  stopsOf(kinds, group) {
    const stops = new Map(), chosen = new Set(group?.seats ?? this.agents);
    for (const { cycles, seats, stories } of kinds) {
      stories.forEach((story, k) => {
        if (!story || !chosen.has(seats[k])) return;
        if (!stops.has(cycles[k])) stops.set(cycles[k], []);
        stops.get(cycles[k]).push({ text: story[0], discs: story[1] });
      });
    }
    const cycles = [...stops.keys()].sort((one, other) => one - other);
    return [cycles, cycles.map((cycle) => stops.get(cycle))];
  }
}
