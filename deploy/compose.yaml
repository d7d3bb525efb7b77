# A scheduler and any number of workers. No port is published: only these containers reach the scheduler.
# docs/reference/clusters.md has the commands.
name: huodist

x-container: &container
  image: huodist
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-data: &data
  user: ${HUODIST_USER:?set it to the owner of the data folder, as UID:GID}
  volumes:
    - ${HUODIST_DATA:?set it to the absolute path of the data folder}:/data
    - ${HUODIST_SCRATCH:-$HUODIST_DATA}:/scratch  # for data beyond memory, since /tmp is in memory and not shared
  depends_on: [scheduler]
  environment: &environment
    DASK_HUODIST__SCHEDULER_TIMEOUT: 1m
    DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786
    # A name without a value is passed on if the shell has it.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_ENDPOINT_URL:

services:
  scheduler:
    <<: *container
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [dask, scheduler, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: [*container, *data]
    command: [dask, worker, --memory-limit, "1.0", --dashboard-address, "127.0.0.1:0"]  # 1.0 is all of mem_limit
    restart: on-failure
    cpus: ${HUODIST_WORKER_CPUS:-2}
    mem_limit: ${HUODIST_WORKER_MEMORY:-4g}

  driver:
    <<: [*container, *data]
    profiles: [driver]
    entrypoint: [huodist]
    environment:
      <<: *environment
      TMPDIR: /scratch  # the default for --scratch
