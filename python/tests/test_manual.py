"""The manual's Python examples, and its links."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import strida as st

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/python.md").read_text()
EXAMPLES = {
    page.stem: "\n".join(examples)
    for page in sorted(ROOT.glob("docs/*.md"))
    if (examples := re.findall(r"```pycon\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_print_what_they_show(page):
    test = doctest.DocTestParser().get_doctest(EXAMPLES[page], {}, page, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert failed == 0 < attempted


def test_scipy_and_scikit_learn_run_as_it_shows(device):
    pytest.importorskip("sklearn")
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/numpy.md").read_text(), re.DOTALL)
    # The same again with plain tensors, as far as scikit-learn goes.
    script += "x = strida.negative(x); assert type(pca.fit_transform(x)) is strida.Tensor"
    script += "; assert np.allclose(ridge.fit(x, x[:, 0]).coef_, [1, 0, 0], atol=1e-6)"
    script = f"import strida; strida.set_default_device({device.id!r})\n{script}"
    subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, "SCIPY_ARRAY_API": "1"}, check=True
    )


def test_what_it_lists_exists():
    table = PAGE.split("## Beyond the standard")[1].split("##")[0]
    for module, name in re.findall(r"`(?:(\w+)\.)?(\w+)`", table):
        assert hasattr(getattr(st, module, st), name) or hasattr(st.Tensor, name), name


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [
                re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-") for words in headings
            ]
            assert not anchor or anchor in anchors, (page.name, path, anchor)
