# For a job whose image has bursar, on a runner that grants CAP_BPF, CAP_PERFMON and CAP_KILL.
# With the Docker executor that is cap_add = ["BPF", "PERFMON", "KILL"] under [runners.docker].
test:
  timeout: 30m
  script:
    - >-
      bursar run --cpu 10m --stall 2m --deadline 25m --leaks
      --json bursar.json --junit bursar.xml --html bursar.html
      -- make check
  artifacts:
    when: always
    paths: [bursar.json, bursar.html]
    reports:
      junit: bursar.xml
