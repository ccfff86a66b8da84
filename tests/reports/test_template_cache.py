import os

import jinja2
import pytest

from popassess.reports.template_cache import TemplateCache


@pytest.fixture
def render(tmp_path, monkeypatch):
    """As a new process would."""
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    (tmp_path / "settings.py").touch()
    os.utime(tmp_path / "settings.py", (1, 1))

    def render(source, **settings):
        cache, loader = TemplateCache(tmp_path / "settings.py"), jinja2.DictLoader({"page": source})
        return (
            jinja2.Environment(loader=loader, bytecode_cache=cache, **settings)
            .get_template("page")
            .render(a="<")
        )

    return render


def test_a_template_is_compiled_again_only_when_it_or_the_settings_change(render, tmp_path):
    assert render("{{ a }}") == "<"
    assert render("{{ a }}", autoescape=True) == "<"  # from the cache
    (tmp_path / "settings.py").write_text("autoescape = True")
    os.utime(tmp_path / "settings.py", (1, 1))  # some installers give every file the same time
    assert render("{{ a }}", autoescape=True) == "&lt;"
    assert render("{{ a }}!", autoescape=True) == "&lt;!"


@pytest.mark.parametrize("rest", [b"", b"\xff" * 100])
@pytest.mark.parametrize("kept", [0, 20, 30, 100])
def test_a_damaged_cache_does_no_harm(render, tmp_path, kept, rest):
    render("{{ a }}")
    (cached,) = tmp_path.glob("home/cache/*/*")
    cached.write_bytes(cached.read_bytes()[:kept] + rest)
    assert render("{{ a }}") == "<"


def test_in_a_shared_home_nobody_else_can_change_the_code(render, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home").chmod(0o2770)
    render("{{ a }}")
    (cached,) = tmp_path.glob("home/cache/*/*")
    assert not (cached.stat().st_mode | cached.parent.stat().st_mode) & 0o077


def test_no_cache_is_needed(render, tmp_path):
    (tmp_path / "home").touch()
    assert render("{{ a }}") == "<"
