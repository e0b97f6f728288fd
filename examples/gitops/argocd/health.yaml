# kubectl patch configmap argocd-cm -n argocd --patch-file health.yaml
data:
  resource.customizations.health.benchtask.dev_BenchmarkTask: |
    local status = obj.status or {}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator to see this spec"}
    end
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" and condition.type == "Ready" then
        return {status = "Healthy", message = condition.message}
      elseif condition.status == "True" and condition.type == "Stalled" then
        return {status = "Degraded", message = condition.message}
      end
    end
    return {status = "Progressing", message = status.message}
