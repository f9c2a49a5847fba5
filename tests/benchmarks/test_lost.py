from benchmarks.lost import keep_rates


def test_hiding_failures_gains_nothing_though_it_would_if_lost_pairs_were_dropped():
    honest, hiding, dropped, unlucky = keep_rates(0.1, 60).values()
    assert unlucky <= hiding == honest < dropped
