# The one file to edit. Staging gets a change at once, and production when the benchmark passes.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: llama
spec:
  predictor:
    model:
      modelFormat: {name: huggingface}
      storageUri: hf://meta-llama/Llama-3.1-8B-Instruct
      args: [--max-num-seqs=64]
      resources:
        limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
