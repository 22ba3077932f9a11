# Run it with: npx cdk-scale-in simulate THIS-FILE --html report.html
version: 1
name: A week of CI runners
duration: 7d
seed: 1

group:
  zones: [a, b, c]
  minCapacity: 3
  maxCapacity: 150
  launchTime: 2m          # from launch to the first job

scaling:
  targetUtilization: 70%  # of job slots, queued jobs included
  scaleInAfter: 15m

jobs:
  # For your own jobs, put "trace: jobs.csv" in place of count, duration, byHour and byWeekday.
  count: 10000
  duration: { median: 12m, p95: 1h, max: 6h }
  byHour: [1, 1, 1, 1, 1, 1, 2, 4, 7, 10, 10, 9, 6, 8, 10, 10, 9, 7, 4, 3, 2, 2, 1, 1]
  byWeekday: [10, 10, 10, 10, 8, 2, 2]
  cpu: { min: 10%, max: 90% }
  perInstance: 1
  retry: false            # a killed job is not run again

events:
  # A new machine image goes out on Wednesday afternoon.
  - at: 2d 14h
    launchFrom: newVersion
    instanceRefresh: { minHealthyPercentage: 90 }

policies:
  - Default
  - OldestInstance
  - name: Least CPU
    prefer: [{ lowest: cpu }]
  - name: Leases
    workLeases: true
    protect: [leased]
  # The rules of your own app, after "cdk synth":
  # - name: Ours
  #   cdk: cdk.out
