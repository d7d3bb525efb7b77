#!/bin/bash
# Runs `huodist ARGUMENTS` on a Dask cluster of the job's nodes, with a worker on each:
#   sbatch --nodes=8 --cpus-per-task=32 --mem=64G deploy/slurm.sh mine sales/ --min-support 50 -o patterns/ --resume
# Submit it from a folder that every node sees, with huodist on the PATH. Data beyond memory goes there
# too, or to the shared folder that HUODIST_SCRATCH names.
#SBATCH --job-name=huodist
#SBATCH --ntasks-per-node=1
set -euo pipefail

private=$(mktemp -d "$PWD/.huodist-cluster.XXXXXX")
children=()
finish() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf "$private"
}
trap finish EXIT

# Other users share the network, and whoever reaches a Dask process can run code in it.
# So every connection needs this job's own key.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 -subj /CN=huodist \
    -keyout "$private/key.pem" -out "$private/cert.pem" 2>/dev/null
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$private/cert.pem
for role in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$private/cert.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$private/key.pem"
done
export DASK_HUODIST__WORKER_TIMEOUT=${DASK_HUODIST__WORKER_TIMEOUT:-10m}
# Dask imports from its working folder, which by default is one that any user can have made.
export DASK_TEMPORARY_DIRECTORY=$private

dask scheduler --protocol tls --host "$(hostname)" --port 0 --dashboard-address 127.0.0.1:0 \
    --scheduler-file "$private/scheduler.json" &
children+=($!)
until address=$(grep -osm1 'tls://[^"]*' "$private/scheduler.json"); do
    kill -0 "${children[0]}"
    sleep 0.2
done

threads=${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}
# The first node's MiB are shared: 60% for the worker, 25% for the driver, and the rest for the scheduler.
# Tasks are sized for the smallest worker, so the other workers would have no use for more.
memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * threads))}
if ((memory == 0)); then memory=$(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) / 2 ** 20)); fi
srun --cpus-per-task "$threads" --no-kill --kill-on-bad-exit=0 dask worker "$address" --protocol tls \
    --nthreads "$threads" --memory-limit "$((memory * 60 / 100))MiB" --dashboard-address 127.0.0.1:0 &
children+=($!)

ulimit -m $((memory * 1024 * 25 / 100))  # Linux doesn't enforce this limit, but huodist plans by it
# The driver's temporary folder is the default for --scratch, and the workers must see it too.
TMPDIR=${HUODIST_SCRATCH:-$PWD} huodist "$@" --scheduler "$address"
