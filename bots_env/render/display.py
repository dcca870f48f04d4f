RENDER_FPS = 30
RENDER_MODES = ()


class Display:
    def __init__(self, m):
        pass
