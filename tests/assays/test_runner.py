from contextlib import closing

from artifacts.objects import Objects
from assays.protocol import Case, Episode, Played, Site
from assays.runner import LocalRunner
from contracts.evidence import Outcome
from tests.support.repos import commit, make_repo


class Reader:
    def play(self, checkout, episode):
        found = [(checkout / "policy").read_text(), (checkout / "other").stat().st_ctime_ns]
        return Played(Outcome(ending="completed", reward=1), found)

    def release(self, checkout):
        pass


def test_many_commits_are_shown_at_once_and_checkouts_are_reused_by_difference(tmp_path):
    repo = make_repo(tmp_path / "repo", {"other": "same"})
    commits = [commit(repo, {"policy": str(n)}) for n in range(7)]
    site = Site(repo, repo, tmp_path / "scratch", (), ("policy",), "none")
    stamps = set()
    with closing(Objects(repo / ".git")) as objects:
        runner = LocalRunner(Reader(), objects, site, lambda _: ())
        for wanted in (0, 1, 2, 3), (4, 1, 5, 1), (6,), (3, 2, 0, 6):
            runner.prepare(*(commits[n] for n in wanted))
            for n in wanted:
                policy, stamp = runner.play(Episode(commits[n], "train", Case("a", "a", "", {}), 0, 0))[1]
                assert policy == str(n)
                stamps.add(stamp)
    assert len(list(site.scratch.iterdir())) == 4
    assert len(stamps) <= 4
