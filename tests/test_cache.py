"""The kernel cache is used, is never stale, and costs at worst a compilation."""

import shutil
from pathlib import Path

import numba
import pytest

from bots_env import gatherers_v0
from tests.manual import ROOT
from tests.test_robustness import BOTS, fingerprint, python

KERNEL = "from bots_env.authoring import kernel\n{}\n@kernel\ndef ask({}): return {}\n"

pytestmark = pytest.mark.slow


def ask(folder, code="print(outer.ask())", **environment):
    """What a new process answers, and whether it had to compile."""
    result = python(f"import outer; {code}", folder, PYTHONDONTWRITEBYTECODE="1", **environment)
    return result.stdout.strip(), "compiling" in result.stderr


@pytest.fixture
def project(tmp_path):
    (tmp_path / "outer.py").write_text(KERNEL.format("", "", 1))
    return tmp_path


def test_with_nowhere_to_write_a_cache_the_episodes_are_the_same():
    # Root can write anywhere, so the refusal is staged where numba probes each folder.
    result = python("""
        import tempfile
        def refuse(*args, **kwargs): raise PermissionError
        tempfile.TemporaryFile = refuse
        from tests.test_robustness import BOTS, fingerprint, gatherers_v0
        print(fingerprint(gatherers_v0.batch_env(2, bots=BOTS)))
    """, Path(__file__).parents[1])  # fmt: skip
    assert result.stdout.strip() == fingerprint(gatherers_v0.batch_env(2, bots=BOTS))
    assert result.stderr.count("compiling") == 1


def test_the_cache_is_used_but_never_stale_and_survives_damage(tmp_path):
    def answer():
        result = python("import outer; print(outer.ask())", tmp_path, PYTHONDONTWRITEBYTECODE="1")
        return int(result.stdout), "compiling" in result.stderr

    inner = "from bots_env.authoring import helper\n@helper\ndef number(): return {}\n"
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/inner.py").write_text(inner.format(1))
    (tmp_path / "outer.py").write_text(
        "from bots_env.authoring import kernel\nfrom lib.inner import number\n"
        "@kernel\ndef ask(): return number()\n"
    )
    assert [answer(), answer()] == [(1, True), (1, False)]
    (tmp_path / "lib/inner.py").write_text(inner.format(2))
    assert answer() == (2, True)
    (compiled,) = tmp_path.rglob("*.nbc")
    compiled.write_bytes(b"junk")
    assert [answer(), answer()] == [(2, True), (2, False)]


def test_a_kernel_that_is_edited_and_reloaded_runs_its_new_code(tmp_path):
    code = """
        import importlib, pathlib
        source = "from bots_env.authoring import kernel\\n@kernel\\ndef ask(): return {}"
        for number in (1, 200):
            pathlib.Path("edited.py").write_text(source.format(number))
            importlib.invalidate_caches()
            print(importlib.reload(importlib.import_module("edited")).ask())
    """
    assert python(code, tmp_path).stdout.split() == ["1", "200"]


@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM"])
def test_a_signal_while_llvm_stores_or_loads_code_arrives_afterwards(project, number):
    code = f"""if True:
        import signal, sys

        def interrupt(frame, event, _):
            if event == "call" and frame.f_code.co_name == HOOK:
                signal.raise_signal(signal.{number})

        signal.signal(signal.{number}, signal.default_int_handler)
        sys.setprofile(interrupt)
        try:
            outer.ask()
        except KeyboardInterrupt:
            sys.setprofile(None)
            print(outer.ask(), signal.getsignal(signal.{number}) is signal.default_int_handler)
    """
    for hook, compiles in (("_object_compiled_hook", True), ("_object_getbuffer_hook", False)):
        assert ask(project, f"HOOK = {hook!r}; exec({code!r})") == ("1 True", compiles)


def test_one_flipped_bit_is_noticed(project):
    ask(project)
    (compiled,) = project.rglob("*.nbc")
    contents = bytearray(compiled.read_bytes())
    contents[contents.index(b"\x7fELF" if b"\x7fELF" in contents else b"ask") + 100] ^= 4
    compiled.write_bytes(contents)
    assert [ask(project), ask(project)] == [("1", True), ("1", False)]


def test_two_kinds_of_cpu_keep_their_own_files_in_one_folder(project):
    machines = [{}, {"NUMBA_CPU_NAME": "generic"}]
    assert [ask(project, **machine)[1] for machine in machines * 2] == [True, True, False, False]
    (generic,) = project.rglob(f"*-numba{numba.__version__}-generic-*.nbc")
    (own,) = set(project.rglob("*.nbc")) - {generic}
    shutil.copy(own, generic)  # no file is trusted under another's name
    assert ask(project, **machines[1]) == ("1", True)
    (project / "outer.py").write_text(KERNEL.format("", "", 2))
    assert ask(project) == ("2", True)
    assert (generic.exists(), own.exists()) == (True, False)


@pytest.mark.parametrize(
    ("constant", "reading"),
    [
        ("VALUE = np.array([{}])", "lib.inner.VALUE[0]"),
        ("VALUE = (np.arange(2000) * 0 + {},)", "lib.inner.VALUE[0][1000]"),
        ("VALUE = np.int32({})", "lib.inner.VALUE"),
        ("class VALUE(enum.Enum): A = {}", "lib.inner.VALUE.A.value"),
        ("@numba.extending.register_jitable\ndef VALUE(x={}): return x", "lib.inner.VALUE()"),
    ],
    ids=["array", "long array in a tuple", "scalar", "enum", "numba's own helper"],
)
def test_a_constant_of_another_module_is_never_stale(tmp_path, constant, reading):
    (tmp_path / "lib").mkdir()
    (tmp_path / "outer.py").write_text(KERNEL.format("import lib.inner", "", reading))
    for value in ("1", "2"):
        source = f"import enum, numba.extending, numpy as np\n{constant.format(value)}"
        (tmp_path / "lib/inner.py").write_text(source)
        assert ask(tmp_path) == (value, True)


def test_editing_the_viewer_or_the_drawing_recompiles_no_physics(tmp_path):
    code = "import bots_env; print(bots_env.__file__); bots_env.gatherers_v0.batch_env(1).reset()"
    python(code, ROOT)
    shutil.copytree(ROOT / "bots_env", tmp_path / "bots_env")
    for name in ("viewer/app.py", "render/drawing/raster.py", "batch/env.py"):
        with (tmp_path / "bots_env" / name).open("a", encoding="utf-8") as file:
            file.write("# edited\n")
    result = python(code, tmp_path)
    assert (Path(result.stdout).is_relative_to(tmp_path), result.stderr) == (True, "")


def test_numbas_bounds_check_works_with_a_warm_cache(tmp_path):
    (tmp_path / "outer.py").write_text(KERNEL.format("import numpy, pytest", "a", "a[1]"))
    call = "outer.ask(outer.numpy.zeros(2)[:1])"
    assert ask(tmp_path, f"print({call})") == ("0.0", True)
    code = f"print(outer.pytest.raises(IndexError, lambda: {call}).typename)"
    assert ask(tmp_path, code, NUMBA_BOUNDSCHECK="1") == ("IndexError", True)
    assert ask(tmp_path, f"print({call})") == ("0.0", False)


def test_running_without_the_compiler_is_refused_with_the_reason():
    code = """
        import bots_env
        try: bots_env.gatherers_v0.parallel_env().reset()
        except bots_env.UsageError as error: print(error)
    """
    assert "cannot run with NUMBA_DISABLE_JIT" in python(code, NUMBA_DISABLE_JIT="1").stdout


@pytest.mark.parametrize(
    "part", ["caching.CompileResultCacheImpl", "compiler.CompileResult._rebuild"]
)
def test_if_numba_renames_a_private_part_kernels_run_uncached_and_say_so_once(project, part):
    with (project / "outer.py").open("a", encoding="utf-8") as file:
        file.write("@kernel\ndef again(): return 2\n")
    ask(project, "outer.ask(), outer.again()")
    code = f"from numba.core import caching, compiler; import outer; del {part}"
    result = python(f"{code}; print(outer.ask(), outer.again())", project)
    assert (result.stdout, result.stderr.count("cannot be cached")) == ("1 2\n", 1)


def test_an_edited_overload_elsewhere_in_the_users_package_is_noticed(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "outer.py").write_text("from own.rules import ask")
    (tmp_path / "own/__init__.py").write_text("def stub(): ...\nimport own.body")
    (tmp_path / "own/rules.py").write_text(KERNEL.format("from own import stub", "", "stub()"))
    for value in ("1", "2"):
        body = f"@numba.extending.overload(own.stub)\ndef _(): return lambda: {value}"
        (tmp_path / "own/body.py").write_text(f"import numba.extending, own\n{body}")
        assert ask(tmp_path) == (value, True)


def test_a_helper_that_was_compiled_before_its_global_changed_misleads_no_other_process(tmp_path):
    helper = "from bots_env.authoring import helper\nGAIN = 1\n@helper\ndef gain(): return GAIN"
    source = KERNEL.format(helper, "", "gain()") + "@kernel\ndef other(): return gain()"
    (tmp_path / "outer.py").write_text(source)
    ask(tmp_path, "outer.other(); outer.GAIN = 2; outer.ask()")
    assert ask(tmp_path, "outer.GAIN = 2; print(outer.ask())")[0] == "2"


TWO_GAMES = """
import dataclasses, zlib
import numpy as np
from bots_env import TagGame, TagSettings
from bots_env.authoring import Entries, setting

@dataclasses.dataclass(frozen=True, kw_only=True)
class One(TagSettings):
    a: float = setting(1.0, "A")

@dataclasses.dataclass(frozen=True, kw_only=True)
class Two(One):
    b: float = setting(1.0, "B")

def ask(settings):
    env = Entries(type("Game", (TagGame,), {"settings_type": settings})).batch_env(4)
    env.reset(0)
    return zlib.crc32(b"".join(env.step(np.ones((4, 12, 3)))[0].tobytes() for _ in range(30)))
"""


def test_games_whose_code_two_processes_cached_under_one_name_each_run_their_own(tmp_path):
    (tmp_path / "outer.py").write_text(TWO_GAMES)
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    # After the first, each process does the same work, and so numbers its types alike.
    names = ("TagSettings", "One", "Two")
    _, one, two = (ask(tmp_path, f"print(outer.ask(outer.{name}))", **cache)[0] for name in names)
    in_turn = "print(*map(outer.ask, [outer.One, outer.Two] * 2))"
    assert ask(tmp_path, in_turn, **cache) == (f"{one} {two} {one} {two}", False)
