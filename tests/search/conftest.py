import pytest

from huodist.search import tasks


@pytest.fixture(scope="module", params=["whole tasks", "tiny tasks"])
def any_budget(request):
    """Runs a test again with tasks that hand their work back after every step."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "tiny tasks":
            patch.setattr(tasks, "_LONGEST", 0)
            patch.setattr(tasks, "_shortest_task", lambda runner, cores: 0)
        yield
