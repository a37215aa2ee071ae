testinfra_hosts = ["ansible://master"]


def test_the_process_has_each_flag_once(host):
    argv = host.process.get(comm="kube-apiserver").args.split()
    for flag in ("--max-requests-inflight=20000", "--max-mutating-requests-inflight=2000", "--event-ttl=2h"):
        assert [word for word in argv if word.startswith(flag.partition("=")[0] + "=")] == [flag]


def test_the_kernel_gives_it_the_weight_of_35_cores(host):
    container = host.file(f"/proc/{host.process.get(comm='kube-apiserver').pid}/cgroup").content_string
    group = next(line for line in container.splitlines() if "kubepods" in line).rpartition("/")[2]
    find = r"find /sys/fs/cgroup -path %s \( -name cpu.shares -o -name cpu.weight \) -exec cat {} +"
    # cgroup v1's shares, and v2's weight by the runtimes' two formulas.
    assert host.check_output(find, f"*/{group}/*") in ("35840", "1367", "1813")


def test_the_backup_is_outside_the_manifests_directory(host):
    assert len(host.file("/etc/kubernetes/manifests").listdir()) == 4
    backups = [
        name for name in host.file("/var/lib/npuops/backups").listdir() if name.startswith("kube-apiserver.yaml.")
    ]
    assert host.file(f"/var/lib/npuops/backups/{backups[0]}").mode == 0o600


def test_kubeadm_knows_the_flags(host):
    read = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get configmap kubeadm-config -o yaml"
    assert "name: event-ttl" in host.check_output(read)
