"""A served page on one engine for a whole module, with an operator and a paired phone."""

from types import SimpleNamespace

import pytest

from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.web.served import serving


@pytest.fixture(scope="module")
def _site(shared_lab):
    shared_lab.repository()
    agent = shared_lab.scripted("coder")
    operator = shared_lab.client(Role.OPERATOR)

    def start(text, **options):
        opening = commands.Open("coder", str(shared_lab.project), text=text, **options)
        return operator.call(opening).key

    with serving(shared_lab) as served:
        phone = served.stranger().pair(operator)
        yield SimpleNamespace(
            lab=shared_lab, agent=agent, operator=operator, served=served, phone=phone, start=start
        )


@pytest.fixture
def site(_site):
    yield _site
    _site.operator.call(commands.Close())
