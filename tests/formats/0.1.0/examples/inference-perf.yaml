# An inference-perf file, which brings its own stages. A path, url, configMap, pvc or git source works too.
# See its translation:     benchtask plan examples/inference-perf.yaml
# Try it with no server:   benchtask run examples/inference-perf.yaml --simulate
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: inference-perf
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    inferencePerf:
      inline: |
        api: {type: completion, streaming: true}
        data:
          type: random
          input_distribution: {min: 32, max: 512, mean: 200, std_dev: 60}
          output_distribution: {min: 8, max: 128, mean: 48, std_dev: 16}
        load:
          type: constant
          stages:
            - {rate: 10, duration: 3}
            - {rate: 40, duration: 3}
        report:
          goodput:
            constraints: {ttft: 0.5}
