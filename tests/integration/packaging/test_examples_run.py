from tests.lab.packaging import PLUGINS, example_plays

# These need an HTCondor pool, or the result of a task that the example does not show.
ELSEWHERE = {"htcondor_layout", "htcondor_tuning", "etcd_outcome"}


def test_the_examples_run_on_a_cluster(lab):
    plays = [play for plugin in sorted(PLUGINS.keys() - ELSEWHERE) for play in example_plays(plugin, "master")]
    for play in plays:
        # An example with endpoints speaks of another cluster.
        play["tasks"] = [task for task in play["tasks"] if "'endpoints'" not in str(task)]
    run = lab.ansible.playbook(plays, "--check").succeeded()
    assert run.recap["master1"]["ok"] >= sum(len(play["tasks"]) for play in plays)
