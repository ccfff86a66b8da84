import os

import jinja2
import pytest

from popassess.reports.template_cache import TemplateCache


@pytest.fixture
def render(tmp_path, monkeypatch):
    """As a new process would."""
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    (tmp_path / "settings.py").touch()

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
    os.utime(tmp_path / "settings.py", (1, 1))
    assert render("{{ a }}", autoescape=True) == "&lt;"
    assert render("{{ a }}!", autoescape=True) == "&lt;!"


@pytest.mark.parametrize("kept", [0, 20, 100])
def test_a_cut_off_cache_does_no_harm(render, tmp_path, kept):
    render("{{ a }}")
    (cached,) = (tmp_path / "home/cache/templates").iterdir()
    os.truncate(cached, kept)
    assert render("{{ a }}") == "<"


def test_no_cache_is_needed(render, tmp_path):
    (tmp_path / "home").touch()
    assert render("{{ a }}") == "<"
