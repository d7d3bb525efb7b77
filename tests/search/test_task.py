import oracle
import pytest

import huodist
from huodist.database.segments import Scope
from huodist.model.patterns import Question
from huodist.runtime.runner import Stop
from huodist.runtime.threads import Threads
from huodist.search.tasks import Frame, Search, SearchTask, plan, walk


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (),
        lambda root: (root._replace(high=10**9),),
        lambda root: (root._replace(low=0),),
        lambda root: (root._replace(end=root.end + 1),),
        lambda root: (root, Frame(10**9, 0.0, 1, 2, 1, 2)),
        lambda root: (root, Frame(root.first, 0.0, *root[2:])),
        lambda root: (root, Frame(root.end - 1, 0.0, 1, 60, 1, 60)),
    ],
)
def test_a_task_that_does_not_fit_the_lists_is_refused(damage):
    search = Search.of(Scope.of(huodist.read(oracle.PAPER)), Question(), Threads(1))
    search = search.within(*search.waves)
    [whole] = plan(search.shards, 1, 10**9)
    with pytest.raises(huodist.RunError, match="doesn't fit this search"):
        walk(search, SearchTask(damage(whole.frames[0]), whole.budget), Stop(1), None)
    assert walk(search, whole, Stop(1), None).found == len(oracle.measures(oracle.PAPER))
