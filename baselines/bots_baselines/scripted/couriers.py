"""The script of Couriers."""

from typing import ClassVar

from bots_baselines.scripted.steering import distance_to, steer
from bots_env import CouriersSettings
from bots_env.authoring import (
    Array,
    CompiledPolicy,
    Record,
    helper,
    length,
    position,
    random_direction,
    sees,
    uniform,
    unit,
    vector,
)

Place = tuple[int, int]
"""Where a field starts and ends."""

_N_DEPOTS, _N_BITS = 4, 2
_NOTHING = -1

_BERTH = 4.0  # radii: how far a carrier keeps from a wrong depot
_CLEARANCE = 2.8  # radii: how far it passes from a parcel's centre
_LOOK_AHEAD = 9.0  # radii: how early it turns aside for a parcel
_PATIENCE = 6  # cycles between two checks that it is getting anywhere
_ARRIVED = 4.0  # radii: how near an explorer comes to its goal before it picks another


@helper
def _courier(
    seen: Array, at: Record, settings: Record, stream: Record, memory: Record, heard: Place
) -> tuple[float, float, float, float, float]:
    _listen(seen, at, settings, memory, seen[heard[0] : heard[1]])
    x, y = _locate(seen, at, settings)
    carries, depot = seen[at.carrying] > 0, int(memory.votes[0] > 0) + 2 * int(memory.votes[1] > 0)
    _notice_jam(seen, at, settings, stream, memory, x, y)
    if carries and _is_near_another(settings, depot, x, y):
        (ux, uy), (inwards_x, inwards_y) = vector(seen, at.depots + 2 * depot), unit(-x, -y)
        way = 0.5 * ux + inwards_x, 0.5 * uy + inwards_y
    elif memory.is_jammed:
        way = memory.escape[0], memory.escape[1]
    elif carries:
        way = _way_to(seen, at, settings, depot)
    elif sees(seen, at.parcels):
        way = position(seen, at.parcels)
    else:
        way = _explore(settings, stream, memory, x, y)
    ax, ay, interact = steer(seen, at, way)

    # With `shown_cycles` it cannot tell when its partner has delivered, so it goes on telling.
    address = _shown(seen, at.partner_address)
    if address != _NOTHING or settings.shown_cycles == 0:
        memory.says[0], memory.says[1] = _code(address, 0), _code(address, 1)
    return ax, ay, interact, memory.says[0], memory.says[1]


@helper
def _shown(seen: Array, field: int) -> int:
    for depot in range(_N_DEPOTS):
        if seen[field + depot] > 0:
            return depot
    return _NOTHING


@helper
def _code(depot: int, bit: int) -> int:
    """The first bit is +1 for a depot at +x, and the second for one at +y."""
    if depot == _NOTHING:
        return 0
    return 1 if depot >> bit & 1 else -1


@helper
def _listen(seen: Array, at: Record, settings: Record, memory: Record, heard: Array) -> None:
    """Count the votes for each bit of its address, from what it is shown or else hears."""
    carries, address = seen[at.carrying] > 0, _shown(seen, at.address)
    for bit in range(_N_BITS):
        if address != _NOTHING:
            memory.votes[bit] = _code(address, bit)
        elif not (carries and memory.carried):  # this was said before the pick-up
            memory.votes[bit] = 0
        elif settings.told_partner and bit < len(heard):
            memory.votes[bit] += heard[bit]
    memory.carried = carries


@helper
def _centre(settings: Record, depot: int) -> tuple[float, float]:
    across, down = settings.width - settings.depot_size, settings.height - settings.depot_size
    return _code(depot, 0) * across / 2, _code(depot, 1) * down / 2


@helper
def _locate(seen: Array, at: Record, settings: Record) -> tuple[float, float]:
    """Its place, from the middle of the arena: where the lines of sight to the depots cross."""
    xx = xy = yy = bx = by = 0.0
    for depot in range(_N_DEPOTS):  # least squares, over the distances from those lines
        ux, uy = vector(seen, at.depots + 2 * depot)
        cx, cy = _centre(settings, depot)
        offset = uy * cx - ux * cy
        xx, xy, yy = xx + uy * uy, xy - ux * uy, yy + ux * ux
        bx, by = bx + uy * offset, by - ux * offset
    determinant = max(xx * yy - xy * xy, 1e-12)
    return (yy * bx - xy * by) / determinant, (xx * by - xy * bx) / determinant


@helper
def _notice_jam(
    seen: Array, at: Record, settings: Record, stream: Record, memory: Record, x: float, y: float
) -> None:
    """If it has hardly moved, parcels or unseen agents block it, and it tries a random way."""
    memory.since_mark = 0 if seen[at.loading] > 0 else memory.since_mark + 1
    if memory.since_mark >= _PATIENCE:
        top_speed = min(settings.max_speed, settings.max_acceleration * _PATIENCE)
        moved = length(x - memory.mark[0], y - memory.mark[1])
        memory.is_jammed = moved < 0.15 * top_speed * _PATIENCE
        memory.mark[0], memory.mark[1], memory.since_mark = x, y, 0
        if memory.is_jammed:
            memory.escape[0], memory.escape[1] = random_direction(stream)


@helper
def _is_near_another(settings: Record, depot: int, x: float, y: float) -> bool:
    edge = settings.depot_size / 2 + _BERTH * settings.radius
    for other in range(_N_DEPOTS):
        cx, cy = _centre(settings, other)
        if other != depot and max(abs(x - cx), abs(y - cy)) < edge:
            return True
    return False


@helper
def _way_to(seen: Array, at: Record, settings: Record, depot: int) -> tuple[float, float]:
    """Towards a depot, round the nearest parcel."""
    ux, uy = vector(seen, at.depots + 2 * depot)
    distance = distance_to(seen, at.parcels, settings)
    if sees(seen, at.parcels) and distance < _LOOK_AHEAD * settings.radius:
        dx, dy = position(seen, at.parcels)
        px, py = unit(dx, dy)
        ahead, aside = px * ux + py * uy, py * ux - px * uy
        if ahead > 0 and abs(aside) * distance < _CLEARANCE * settings.radius:
            turn = -ahead if aside > 0 else ahead
            return ux - turn * uy, uy + turn * ux
    return ux, uy


@helper
def _explore(
    settings: Record, stream: Record, memory: Record, x: float, y: float
) -> tuple[float, float]:
    """Towards a goal, which at first is the middle of the arena and then is drawn at random."""
    if length(memory.goal[0] - x, memory.goal[1] - y) < _ARRIVED * settings.radius:
        memory.goal[0] = (uniform(stream) - 0.5) * (settings.width - 2 * settings.radius)
        memory.goal[1] = (uniform(stream) - 0.5) * (settings.height - 2 * settings.radius)
    return memory.goal[0] - x, memory.goal[1] - y


class Courier(CompiledPolicy):
    """Fetches the nearest parcel, remembers its address, tells its partner's, and listens."""

    settings_type = CouriersSettings
    decide = _courier
    memory_type: ClassVar = [
        ("votes", "f4", _N_BITS),
        ("says", "f4", _N_BITS),
        ("goal", "f4", 2),
        ("mark", "f4", 2),  # where it was at the last check for a jam
        ("escape", "f8", 2),
        ("since_mark", "i4"),
        ("is_jammed", "?"),
        ("carried", "?"),
    ]

    def arguments(self) -> tuple[Place]:
        """The place of `heard`, which `at` lacks if there are no bits."""
        place = self.settings.layout.slices.get("heard", slice(0, 0))
        return ((place.start, place.stop),)
