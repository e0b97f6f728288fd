#!/bin/sh
# Usage: promote.sh MODEL.yaml STAGING_NAMESPACE PRODUCTION_NAMESPACE [HELM OPTIONS]
set -eu
model=$1 staging=$2 production=$3
shift 3

kubectl apply --namespace "$staging" --filename "$model"
# Helm 3 waits for no custom resource. It refuses --wait=watcher, so it can't promote by mistake.
helm upgrade --install llama-gate "$(dirname "$0")/gate" --namespace "$staging" \
  --set-file model="$model" --wait=watcher --timeout 45m "$@"
kubectl apply --namespace "$production" --filename "$model"
