"""Devices, and reading a player's page."""

import numpy as np

WIDE = {"viewport": {"width": 1100, "height": 760}}
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
SIDEWAYS = PHONE | {"viewport": {"width": 667, "height": 375}}
MARKUP = "</script></title><img src=x onerror=alert(1)>$data"


def cycle_of(page):
    return int(page.locator("#scrubber").input_value())


def after(page, key):
    page.keyboard.press(key)
    return cycle_of(page)


def place_of(page, replay, cycle, disc):
    box, arena = page.locator("#arena").bounding_box(), replay.settings
    size, sides = np.array([box["width"], box["height"]]), np.array([arena.width, arena.height])
    x, y = size / 2 + (replay.positions[cycle, disc] - sides / 2) * min((size - 2) / sides)
    return {"x": x, "y": y}


def colour_at(page, canvas, x, y):
    read = "(c, [x, y]) => [...c.getContext('2d').getImageData(x, y, 1, 1).data.slice(0, 3)]"
    return tuple(page.locator(canvas).evaluate(read, [x, y]))


def rows_of(page, name):
    labels, values = (page.locator(f"#{name} {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(labels, values, strict=True))


def standings_of(page):
    """From the name of each row to its figures, by column."""
    read = "(rows) => rows.map((row) => [...row.cells].map((c) => (c.firstChild ?? c).textContent))"
    region = page.get_by_role("region", name="Standings")
    (_, *columns), *rows = region.locator("tr").evaluate_all(read)
    return {
        name: dict(zip(columns, cells, strict=True)) for name, *cells in rows if cells != columns
    }
