# Generated from the models by `python -m benchtask.codegen.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: benchmarktasks.benchtask.dev
spec:
  group: benchtask.dev
  scope: Namespaced
  names:
    kind: BenchmarkTask
    plural: benchmarktasks
    singular: benchmarktask
    shortNames:
    - bt
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Step
      type: string
      jsonPath: .status.progress.stepOfTotal
    - name: Percent
      type: integer
      jsonPath: .status.progress.percent
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Result
      type: string
      jsonPath: .status.headline
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Measures how much load a language model server sustains within its latency targets.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The workload, the load, the targets and the limits to evaluate.
            properties:
              target:
                description: The server under test.
                properties:
                  name:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                    type: string
                    description: The target's name in results. The default is the host's or the resource's name.
                  url:
                    maxLength: 4096
                    type: string
                    description: The server's base URL, optionally with a path prefix and /v1.
                  service:
                    properties:
                      name:
                        description: The Service's name, in the task's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      port:
                        description: The Service's port.
                        maximum: 65535
                        minimum: 1
                        type: integer
                      scheme:
                        default: http
                        description: Whether the port uses TLS.
                        enum:
                        - http
                        - https
                        type: string
                      path:
                        maxLength: 1024
                        pattern: ^/[^ ?#]*$
                        type: string
                        description: A path prefix before /v1, such as /openai.
                    required:
                    - name
                    - port
                    type: object
                    description: A Kubernetes Service.
                  inferenceService:
                    properties:
                      name:
                        description: The resource's name, in the task's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                    description: A KServe InferenceService. The task waits until it is rolled out.
                  llmInferenceService:
                    properties:
                      name:
                        description: The resource's name, in the task's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                    description: A KServe LLMInferenceService. The task waits until it is rolled out.
                  model:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The model to request. The default is the only model that the server lists.
                  api:
                    description: 'Default: chat for datasets, images, canaries and traces with prompts, else completions.'
                    enum:
                    - completions
                    - chat
                    - responses
                    - messages
                    - embeddings
                    - rerank
                    type: string
                  stream:
                    type: boolean
                    description: Set false to request non-streaming responses, which have an E2E and no TTFT.
                  ignoreEos:
                    type: boolean
                    description: Set false to let responses end early, as servers without ignore_eos require.
                  extraBody:
                    type: object
                    description: Additional body fields for every request, such as temperature.
                    x-kubernetes-preserve-unknown-fields: true
                  apiKey:
                    description: Sent as a bearer token.
                    properties:
                      secret:
                        properties:
                          name:
                            description: The object's name, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key that contains the value.
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: The Secret that contains the value, in a cluster.
                      env:
                        maxLength: 253
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                        type: string
                        description: The environment variable that contains the value, in a local run.
                    type: object
                    x-kubernetes-validations:
                    - message: set at least one of secret, env
                      rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                  serviceAccountToken:
                    type: boolean
                    description: Set true to send the pod's short-lived ServiceAccount token as the bearer token.
                  headers:
                    items:
                      properties:
                        name:
                          description: The header's name.
                          maxLength: 128
                          pattern: ^[-A-Za-z0-9_.]+$
                          type: string
                        value:
                          maxLength: 1024
                          pattern: ^[ -~]*$
                          type: string
                          description: A value that is not secret.
                        valueFrom:
                          description: A secret value.
                          properties:
                            secret:
                              properties:
                                name:
                                  description: The object's name, in the task's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: The key that contains the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: The Secret that contains the value, in a cluster.
                            env:
                              maxLength: 253
                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                              type: string
                              description: The environment variable that contains the value, in a local run.
                          type: object
                          x-kubernetes-validations:
                          - message: set at least one of secret, env
                            rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of value, valueFrom
                        rule: '(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) == 1'
                      - message: this header holds a credential, so give it by valueFrom
                        rule: '!has(self.value) || !self.name.matches(''(?i)(authorization|cookie|api[-_]?key|[-_]token$|secret|password)'')'
                    maxItems: 16
                    type: array
                    description: Additional headers for every request.
                  sessionHeader:
                    maxLength: 128
                    pattern: ^[-A-Za-z0-9_.]*$
                    type: string
                    description: The header with a request's session id. The default is x-session-id, and "" sends none.
                  tls:
                    properties:
                      ca:
                        description: PEM certificates to trust, in addition to the system's and OpenShift's service CA.
                        properties:
                          path:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                          inline:
                            maxLength: 200000
                            type: string
                            description: The file's content.
                          url:
                            maxLength: 4096
                            type: string
                            description: An http or https URL to download.
                          configMap:
                            properties:
                              name:
                                description: The object's name, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: The key that contains the value.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: A key of a ConfigMap. Only in a cluster.
                          pvc:
                            properties:
                              claimName:
                                description: The PersistentVolumeClaim, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              path:
                                default: .
                                description: The file or directory, relative to the volume's root.
                                maxLength: 1024
                                minLength: 1
                                type: string
                            required:
                            - claimName
                            type: object
                            description: A file on a volume. Only in a cluster.
                          git:
                            properties:
                              repository:
                                description: The repository's http or https URL.
                                maxLength: 4096
                                type: string
                              ref:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: A branch, tag or commit. The default is the repository's default branch.
                              path:
                                description: The file or directory, relative to the repository's root.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              username:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The user name to send with the token, if the host requires one.
                              token:
                                description: A token or password, for a private repository.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            required:
                            - repository
                            - path
                            type: object
                            x-kubernetes-validations:
                            - message: repository must look like http://host:port/path or https://..., with no user or password
                              rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                            description: A file in a git repository.
                          hub:
                            description: A tokenizer or a dataset file on Hugging Face.
                            properties:
                              model:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                              dataset:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The dataset's name, such as openai/gsm8k.
                              path:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The dataset's file, relative to the repository's root.
                              revision:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: A branch, tag or commit.
                              token:
                                description: A token, for a gated or private repository.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of model, dataset
                              rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                            - message: set path with dataset, and not with model
                              rule: has(self.dataset) == has(self.path)
                          s3:
                            description: An object in a bucket. A URL that ends with a slash is a directory.
                            properties:
                              url:
                                description: The bucket and the path, as s3://bucket/path.
                                maxLength: 1024
                                pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                type: string
                              endpoint:
                                maxLength: 4096
                                type: string
                                description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                              region:
                                maxLength: 64
                                pattern: ^[-_a-zA-Z0-9]+$
                                type: string
                                description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                              secretName:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                                description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                            required:
                            - url
                            type: object
                            x-kubernetes-validations:
                            - message: endpoint must look like http://host:port/path or https://..., with no user or password
                              rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                          rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                            ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                        - message: url must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                      insecureSkipVerify:
                        default: false
                        description: Accept any certificate.
                        type: boolean
                      clientCertificate:
                        properties:
                          certificate:
                            description: The PEM certificate, followed by any intermediate certificates.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the file, in a cluster.
                              path:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The file in a local run, relative to the manifest's directory. It is never uploaded.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, path
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.path) ? 1 : 0) >= 1'
                            - message: path takes a file's path, not its content
                              rule: '!has(self.path) || !self.path.matches(''-----BEGIN|LS0tLS1CRUdJT'')'
                          key:
                            description: The unencrypted PEM private key. It may be the same file as the certificate.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the file, in a cluster.
                              path:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The file in a local run, relative to the manifest's directory. It is never uploaded.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, path
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.path) ? 1 : 0) >= 1'
                            - message: path takes a file's path, not its content
                              rule: '!has(self.path) || !self.path.matches(''-----BEGIN|LS0tLS1CRUdJT'')'
                        required:
                        - certificate
                        - key
                        type: object
                        description: The certificate to present to a server that requires mutual TLS.
                    type: object
                    x-kubernetes-validations:
                    - message: set either ca or insecureSkipVerify
                      rule: '!(has(self.ca) && self.insecureSkipVerify)'
                    - message: 'an inline ca may hold 16000 characters: use a configMap for more'
                      rule: '!has(self.ca) || !has(self.ca.inline) || size(self.ca.inline) <= 16000'
                    description: TLS settings. Certificates are verified by default.
                  proxy:
                    maxLength: 4096
                    type: string
                    description: An HTTP proxy. The default follows HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
                  connectionPolicy:
                    description: rotate, the default, replaces connections during a step. persistent keeps them.
                    enum:
                    - rotate
                    - persistent
                    type: string
                  metricsUrl:
                    maxLength: 4096
                    type: string
                    description: The URL of the server's Prometheus metrics. The default is /metrics on the target.
                  metricsEndpoints:
                    items:
                      description: A URL that serves Prometheus metrics about the target.
                      properties:
                        url:
                          description: The URL of the metrics, including the path.
                          maxLength: 4096
                          type: string
                        role:
                          enum:
                          - server
                          - prefill
                          - gateway
                          - dcgm
                          type: string
                          description: server, the default, for a replica that completes requests; prefill; gateway; or dcgm.
                        gpus:
                          items:
                            maxLength: 64
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          description: The indexes or UUIDs of the GPUs to count. The default is those of the target's pods.
                      required:
                      - url
                      type: object
                      x-kubernetes-validations:
                      - message: url must look like http://host:port/path or https://..., with no user or password
                        rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                      - message: 'gpus requires role: dcgm'
                        rule: '!has(self.gpus) || (has(self.role) && self.role == ''dcgm'')'
                    maxItems: 32
                    type: array
                    description: The metrics of each replica, of prefill servers, of the gateway and of DCGM exporters.
                type: object
                x-kubernetes-validations:
                - message: set exactly one of url, service, inferenceService, llmInferenceService
                  rule: '(has(self.url) ? 1 : 0) + (has(self.service) ? 1 : 0) + (has(self.inferenceService) ? 1 : 0) + (has(self.llmInferenceService) ? 1 : 0) == 1'
                - message: set at most one of apiKey, serviceAccountToken
                  rule: '(has(self.apiKey) ? 1 : 0) + (has(self.serviceAccountToken) ? 1 : 0) <= 1'
                - message: url must look like http://host:port/path or https://..., with no user or password
                  rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                - message: proxy must look like http://host:port/path or https://..., with no user or password
                  rule: '!has(self.proxy) || self.proxy.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                - message: metricsUrl must look like http://host:port/path or https://..., with no user or password
                  rule: '!has(self.metricsUrl) || self.metricsUrl.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                - message: sessionHeader names a header that every request already has
                  rule: '!has(self.sessionHeader) || !self.sessionHeader.matches(''(?i)^(host|connection|authorization|user-agent|x-request-id|content-.*|.*-encoding)$'')'
              targets:
                items:
                  description: One OpenAI-compatible endpoint.
                  properties:
                    name:
                      maxLength: 63
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                      type: string
                      description: The target's name in results. The default is the host's or the resource's name.
                    url:
                      maxLength: 4096
                      type: string
                      description: The server's base URL, optionally with a path prefix and /v1.
                    service:
                      properties:
                        name:
                          description: The Service's name, in the task's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        port:
                          description: The Service's port.
                          maximum: 65535
                          minimum: 1
                          type: integer
                        scheme:
                          default: http
                          description: Whether the port uses TLS.
                          enum:
                          - http
                          - https
                          type: string
                        path:
                          maxLength: 1024
                          pattern: ^/[^ ?#]*$
                          type: string
                          description: A path prefix before /v1, such as /openai.
                      required:
                      - name
                      - port
                      type: object
                      description: A Kubernetes Service.
                    inferenceService:
                      properties:
                        name:
                          description: The resource's name, in the task's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                      description: A KServe InferenceService. The task waits until it is rolled out.
                    llmInferenceService:
                      properties:
                        name:
                          description: The resource's name, in the task's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                      description: A KServe LLMInferenceService. The task waits until it is rolled out.
                    model:
                      maxLength: 256
                      minLength: 1
                      type: string
                      description: The model to request. The default is the only model that the server lists.
                    api:
                      description: 'Default: chat for datasets, images, canaries and traces with prompts, else completions.'
                      enum:
                      - completions
                      - chat
                      - responses
                      - messages
                      - embeddings
                      - rerank
                      type: string
                    stream:
                      type: boolean
                      description: Set false to request non-streaming responses, which have an E2E and no TTFT.
                    ignoreEos:
                      type: boolean
                      description: Set false to let responses end early, as servers without ignore_eos require.
                    extraBody:
                      type: object
                      description: Additional body fields for every request, such as temperature.
                      x-kubernetes-preserve-unknown-fields: true
                    apiKey:
                      description: Sent as a bearer token.
                      properties:
                        secret:
                          properties:
                            name:
                              description: The object's name, in the task's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            key:
                              description: The key that contains the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: The Secret that contains the value, in a cluster.
                        env:
                          maxLength: 253
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                          description: The environment variable that contains the value, in a local run.
                      type: object
                      x-kubernetes-validations:
                      - message: set at least one of secret, env
                        rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                    serviceAccountToken:
                      type: boolean
                      description: Set true to send the pod's short-lived ServiceAccount token as the bearer token.
                    headers:
                      items:
                        properties:
                          name:
                            description: The header's name.
                            maxLength: 128
                            pattern: ^[-A-Za-z0-9_.]+$
                            type: string
                          value:
                            maxLength: 1024
                            pattern: ^[ -~]*$
                            type: string
                            description: A value that is not secret.
                          valueFrom:
                            description: A secret value.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of value, valueFrom
                          rule: '(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) == 1'
                        - message: this header holds a credential, so give it by valueFrom
                          rule: '!has(self.value) || !self.name.matches(''(?i)(authorization|cookie|api[-_]?key|[-_]token$|secret|password)'')'
                      maxItems: 16
                      type: array
                      description: Additional headers for every request.
                    sessionHeader:
                      maxLength: 128
                      pattern: ^[-A-Za-z0-9_.]*$
                      type: string
                      description: The header with a request's session id. The default is x-session-id, and "" sends none.
                    tls:
                      properties:
                        ca:
                          description: PEM certificates to trust, in addition to the system's and OpenShift's service CA.
                          properties:
                            path:
                              maxLength: 1024
                              minLength: 1
                              type: string
                              description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                            inline:
                              maxLength: 200000
                              type: string
                              description: The file's content.
                            url:
                              maxLength: 4096
                              type: string
                              description: An http or https URL to download.
                            configMap:
                              properties:
                                name:
                                  description: The object's name, in the task's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: The key that contains the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a ConfigMap. Only in a cluster.
                            pvc:
                              properties:
                                claimName:
                                  description: The PersistentVolumeClaim, in the task's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                path:
                                  default: .
                                  description: The file or directory, relative to the volume's root.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                              required:
                              - claimName
                              type: object
                              description: A file on a volume. Only in a cluster.
                            git:
                              properties:
                                repository:
                                  description: The repository's http or https URL.
                                  maxLength: 4096
                                  type: string
                                ref:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: A branch, tag or commit. The default is the repository's default branch.
                                path:
                                  description: The file or directory, relative to the repository's root.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                username:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: The user name to send with the token, if the host requires one.
                                token:
                                  description: A token or password, for a private repository.
                                  properties:
                                    secret:
                                      properties:
                                        name:
                                          description: The object's name, in the task's namespace.
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                        key:
                                          description: The key that contains the value.
                                          maxLength: 253
                                          pattern: ^[-._a-zA-Z0-9]+$
                                          type: string
                                      required:
                                      - name
                                      - key
                                      type: object
                                      description: The Secret that contains the value, in a cluster.
                                    env:
                                      maxLength: 253
                                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                      type: string
                                      description: The environment variable that contains the value, in a local run.
                                  type: object
                                  x-kubernetes-validations:
                                  - message: set at least one of secret, env
                                    rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                              required:
                              - repository
                              - path
                              type: object
                              x-kubernetes-validations:
                              - message: repository must look like http://host:port/path or https://..., with no user or password
                                rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                              description: A file in a git repository.
                            hub:
                              description: A tokenizer or a dataset file on Hugging Face.
                              properties:
                                model:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                                dataset:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: The dataset's name, such as openai/gsm8k.
                                path:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: The dataset's file, relative to the repository's root.
                                revision:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: A branch, tag or commit.
                                token:
                                  description: A token, for a gated or private repository.
                                  properties:
                                    secret:
                                      properties:
                                        name:
                                          description: The object's name, in the task's namespace.
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                        key:
                                          description: The key that contains the value.
                                          maxLength: 253
                                          pattern: ^[-._a-zA-Z0-9]+$
                                          type: string
                                      required:
                                      - name
                                      - key
                                      type: object
                                      description: The Secret that contains the value, in a cluster.
                                    env:
                                      maxLength: 253
                                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                      type: string
                                      description: The environment variable that contains the value, in a local run.
                                  type: object
                                  x-kubernetes-validations:
                                  - message: set at least one of secret, env
                                    rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of model, dataset
                                rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                              - message: set path with dataset, and not with model
                                rule: has(self.dataset) == has(self.path)
                            s3:
                              description: An object in a bucket. A URL that ends with a slash is a directory.
                              properties:
                                url:
                                  description: The bucket and the path, as s3://bucket/path.
                                  maxLength: 1024
                                  pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                  type: string
                                endpoint:
                                  maxLength: 4096
                                  type: string
                                  description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                                region:
                                  maxLength: 64
                                  pattern: ^[-_a-zA-Z0-9]+$
                                  type: string
                                  description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                                secretName:
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                  description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                              required:
                              - url
                              type: object
                              x-kubernetes-validations:
                              - message: endpoint must look like http://host:port/path or https://..., with no user or password
                                rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                            rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                              ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                          - message: url must look like http://host:port/path or https://..., with no user or password
                            rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        insecureSkipVerify:
                          default: false
                          description: Accept any certificate.
                          type: boolean
                        clientCertificate:
                          properties:
                            certificate:
                              description: The PEM certificate, followed by any intermediate certificates.
                              properties:
                                secret:
                                  properties:
                                    name:
                                      description: The object's name, in the task's namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      type: string
                                    key:
                                      description: The key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                  description: The Secret that contains the file, in a cluster.
                                path:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: The file in a local run, relative to the manifest's directory. It is never uploaded.
                              type: object
                              x-kubernetes-validations:
                              - message: set at least one of secret, path
                                rule: '(has(self.secret) ? 1 : 0) + (has(self.path) ? 1 : 0) >= 1'
                              - message: path takes a file's path, not its content
                                rule: '!has(self.path) || !self.path.matches(''-----BEGIN|LS0tLS1CRUdJT'')'
                            key:
                              description: The unencrypted PEM private key. It may be the same file as the certificate.
                              properties:
                                secret:
                                  properties:
                                    name:
                                      description: The object's name, in the task's namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      type: string
                                    key:
                                      description: The key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                  description: The Secret that contains the file, in a cluster.
                                path:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                  description: The file in a local run, relative to the manifest's directory. It is never uploaded.
                              type: object
                              x-kubernetes-validations:
                              - message: set at least one of secret, path
                                rule: '(has(self.secret) ? 1 : 0) + (has(self.path) ? 1 : 0) >= 1'
                              - message: path takes a file's path, not its content
                                rule: '!has(self.path) || !self.path.matches(''-----BEGIN|LS0tLS1CRUdJT'')'
                          required:
                          - certificate
                          - key
                          type: object
                          description: The certificate to present to a server that requires mutual TLS.
                      type: object
                      x-kubernetes-validations:
                      - message: set either ca or insecureSkipVerify
                        rule: '!(has(self.ca) && self.insecureSkipVerify)'
                      - message: 'an inline ca may hold 16000 characters: use a configMap for more'
                        rule: '!has(self.ca) || !has(self.ca.inline) || size(self.ca.inline) <= 16000'
                      description: TLS settings. Certificates are verified by default.
                    proxy:
                      maxLength: 4096
                      type: string
                      description: An HTTP proxy. The default follows HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
                    connectionPolicy:
                      description: rotate, the default, replaces connections during a step. persistent keeps them.
                      enum:
                      - rotate
                      - persistent
                      type: string
                    metricsUrl:
                      maxLength: 4096
                      type: string
                      description: The URL of the server's Prometheus metrics. The default is /metrics on the target.
                    metricsEndpoints:
                      items:
                        description: A URL that serves Prometheus metrics about the target.
                        properties:
                          url:
                            description: The URL of the metrics, including the path.
                            maxLength: 4096
                            type: string
                          role:
                            enum:
                            - server
                            - prefill
                            - gateway
                            - dcgm
                            type: string
                            description: server, the default, for a replica that completes requests; prefill; gateway; or dcgm.
                          gpus:
                            items:
                              maxLength: 64
                              type: string
                            maxItems: 64
                            minItems: 1
                            type: array
                            description: The indexes or UUIDs of the GPUs to count. The default is those of the target's pods.
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: url must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        - message: 'gpus requires role: dcgm'
                          rule: '!has(self.gpus) || (has(self.role) && self.role == ''dcgm'')'
                      maxItems: 32
                      type: array
                      description: The metrics of each replica, of prefill servers, of the gateway and of DCGM exporters.
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of url, service, inferenceService, llmInferenceService
                    rule: '(has(self.url) ? 1 : 0) + (has(self.service) ? 1 : 0) + (has(self.inferenceService) ? 1 : 0) + (has(self.llmInferenceService) ? 1 : 0) == 1'
                  - message: set at most one of apiKey, serviceAccountToken
                    rule: '(has(self.apiKey) ? 1 : 0) + (has(self.serviceAccountToken) ? 1 : 0) <= 1'
                  - message: url must look like http://host:port/path or https://..., with no user or password
                    rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  - message: proxy must look like http://host:port/path or https://..., with no user or password
                    rule: '!has(self.proxy) || self.proxy.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  - message: metricsUrl must look like http://host:port/path or https://..., with no user or password
                    rule: '!has(self.metricsUrl) || self.metricsUrl.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  - message: sessionHeader names a header that every request already has
                    rule: '!has(self.sessionHeader) || !self.sessionHeader.matches(''(?i)^(host|connection|authorization|user-agent|x-request-id|content-.*|.*-encoding)$'')'
                maxItems: 8
                minItems: 1
                type: array
                description: Several named servers, measured sequentially with the same load.
              tokenizer:
                description: tokenizer.json, or its directory. Without it, prompts are sized by the server's count.
                properties:
                  path:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                  inline:
                    maxLength: 200000
                    type: string
                    description: The file's content.
                  url:
                    maxLength: 4096
                    type: string
                    description: An http or https URL to download.
                  configMap:
                    properties:
                      name:
                        description: The object's name, in the task's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key that contains the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: A key of a ConfigMap. Only in a cluster.
                  pvc:
                    properties:
                      claimName:
                        description: The PersistentVolumeClaim, in the task's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      path:
                        default: .
                        description: The file or directory, relative to the volume's root.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - claimName
                    type: object
                    description: A file on a volume. Only in a cluster.
                  git:
                    properties:
                      repository:
                        description: The repository's http or https URL.
                        maxLength: 4096
                        type: string
                      ref:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: A branch, tag or commit. The default is the repository's default branch.
                      path:
                        description: The file or directory, relative to the repository's root.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      username:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The user name to send with the token, if the host requires one.
                      token:
                        description: A token or password, for a private repository.
                        properties:
                          secret:
                            properties:
                              name:
                                description: The object's name, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: The key that contains the value.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: The Secret that contains the value, in a cluster.
                          env:
                            maxLength: 253
                            pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                            type: string
                            description: The environment variable that contains the value, in a local run.
                        type: object
                        x-kubernetes-validations:
                        - message: set at least one of secret, env
                          rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                    required:
                    - repository
                    - path
                    type: object
                    x-kubernetes-validations:
                    - message: repository must look like http://host:port/path or https://..., with no user or password
                      rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                    description: A file in a git repository.
                  hub:
                    description: A tokenizer or a dataset file on Hugging Face.
                    properties:
                      model:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                      dataset:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The dataset's name, such as openai/gsm8k.
                      path:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The dataset's file, relative to the repository's root.
                      revision:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: A branch, tag or commit.
                      token:
                        description: A token, for a gated or private repository.
                        properties:
                          secret:
                            properties:
                              name:
                                description: The object's name, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: The key that contains the value.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: The Secret that contains the value, in a cluster.
                          env:
                            maxLength: 253
                            pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                            type: string
                            description: The environment variable that contains the value, in a local run.
                        type: object
                        x-kubernetes-validations:
                        - message: set at least one of secret, env
                          rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of model, dataset
                      rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                    - message: set path with dataset, and not with model
                      rule: has(self.dataset) == has(self.path)
                  s3:
                    description: An object in a bucket. A URL that ends with a slash is a directory.
                    properties:
                      url:
                        description: The bucket and the path, as s3://bucket/path.
                        maxLength: 1024
                        pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                        type: string
                      endpoint:
                        maxLength: 4096
                        type: string
                        description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                      region:
                        maxLength: 64
                        pattern: ^[-_a-zA-Z0-9]+$
                        type: string
                        description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                      secretName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: endpoint must look like http://host:port/path or https://..., with no user or password
                      rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                type: object
                x-kubernetes-validations:
                - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                  rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                    ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                - message: url must look like http://host:port/path or https://..., with no user or password
                  rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
              workload:
                properties:
                  fixedLength:
                    items:
                      description: Random prompts that never repeat.
                      properties:
                        inputTokens:
                          maximum: 10000000
                          minimum: 1
                          type: integer
                          description: The prompt's length as the server counts it, chat template included.
                        inputDistribution:
                          description: Samples the prompt's length for each request.
                          properties:
                            type:
                              description: The type of distribution.
                              enum:
                              - normal
                              - lognormal
                              - uniform
                              - skewNormal
                              - poisson
                              type: string
                            min:
                              description: The minimum value.
                              maximum: 10000000
                              minimum: 0
                              type: number
                            max:
                              description: The maximum value.
                              maximum: 10000000
                              minimum: 0
                              type: number
                            mean:
                              maximum: 10000000
                              minimum: 0
                              type: number
                              description: The mean before clamping. For skewNormal, the location.
                            stdDev:
                              maximum: 10000000
                              minimum: 0
                              type: number
                              description: The standard deviation before clamping. For skewNormal, the scale.
                            skew:
                              type: number
                              description: For skewNormal, the shape.
                            shift:
                              maximum: 10000000
                              minimum: 0
                              type: number
                              description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                          required:
                          - type
                          - min
                          - max
                          type: object
                          x-kubernetes-validations:
                          - message: min must not be above max
                            rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                          - message: every type but uniform needs a mean
                            rule: self.type == 'uniform' || has(self.mean)
                          - message: normal, lognormal and skewNormal need a stdDev
                            rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                          - message: a lognormal's mean must be above its shift, which is 0 by default
                            rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                          - message: mean works only with type normal or lognormal or skewNormal or poisson
                            rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                          - message: stdDev works only with type normal or lognormal or skewNormal
                            rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                          - message: skew works only with type skewNormal
                            rule: '!has(self.skew) || self.type in [''skewNormal'']'
                          - message: shift works only with type lognormal or uniform
                            rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                        outputTokens:
                          maximum: 10000000
                          minimum: 1
                          type: integer
                          description: The response's length. Embeddings and rerank have none.
                        outputDistribution:
                          description: Samples the response's length for each request.
                          properties:
                            type:
                              description: The type of distribution.
                              enum:
                              - normal
                              - lognormal
                              - uniform
                              - skewNormal
                              - poisson
                              type: string
                            min:
                              description: The minimum value.
                              maximum: 10000000
                              minimum: 0
                              type: number
                            max:
                              description: The maximum value.
                              maximum: 10000000
                              minimum: 0
                              type: number
                            mean:
                              maximum: 10000000
                              minimum: 0
                              type: number
                              description: The mean before clamping. For skewNormal, the location.
                            stdDev:
                              maximum: 10000000
                              minimum: 0
                              type: number
                              description: The standard deviation before clamping. For skewNormal, the scale.
                            skew:
                              type: number
                              description: For skewNormal, the shape.
                            shift:
                              maximum: 10000000
                              minimum: 0
                              type: number
                              description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                          required:
                          - type
                          - min
                          - max
                          type: object
                          x-kubernetes-validations:
                          - message: min must not be above max
                            rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                          - message: every type but uniform needs a mean
                            rule: self.type == 'uniform' || has(self.mean)
                          - message: normal, lognormal and skewNormal need a stdDev
                            rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                          - message: a lognormal's mean must be above its shift, which is 0 by default
                            rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                          - message: mean works only with type normal or lognormal or skewNormal or poisson
                            rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                          - message: stdDev works only with type normal or lognormal or skewNormal
                            rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                          - message: skew works only with type skewNormal
                            rule: '!has(self.skew) || self.type in [''skewNormal'']'
                          - message: shift works only with type lognormal or uniform
                            rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                        batchSize:
                          maximum: 2048
                          minimum: 1
                          type: integer
                          description: 'For embeddings and rerank, the texts in a request, each of the input length. Default: 1.'
                        images:
                          description: Images in each request, for the chat, responses and messages APIs.
                          properties:
                            count:
                              maximum: 64
                              minimum: 1
                              type: integer
                              description: 'The number of images in each request. Default: 1.'
                            countDistribution:
                              description: Samples the number of images for each request.
                              properties:
                                type:
                                  description: The type of distribution.
                                  enum:
                                  - normal
                                  - lognormal
                                  - uniform
                                  - skewNormal
                                  - poisson
                                  type: string
                                min:
                                  description: The minimum value.
                                  maximum: 10000000
                                  minimum: 0
                                  type: number
                                max:
                                  description: The maximum value.
                                  maximum: 10000000
                                  minimum: 0
                                  type: number
                                mean:
                                  maximum: 10000000
                                  minimum: 0
                                  type: number
                                  description: The mean before clamping. For skewNormal, the location.
                                stdDev:
                                  maximum: 10000000
                                  minimum: 0
                                  type: number
                                  description: The standard deviation before clamping. For skewNormal, the scale.
                                skew:
                                  type: number
                                  description: For skewNormal, the shape.
                                shift:
                                  maximum: 10000000
                                  minimum: 0
                                  type: number
                                  description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                              required:
                              - type
                              - min
                              - max
                              type: object
                              x-kubernetes-validations:
                              - message: min must not be above max
                                rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                              - message: every type but uniform needs a mean
                                rule: self.type == 'uniform' || has(self.mean)
                              - message: normal, lognormal and skewNormal need a stdDev
                                rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                              - message: a lognormal's mean must be above its shift, which is 0 by default
                                rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                              - message: mean works only with type normal or lognormal or skewNormal or poisson
                                rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                              - message: stdDev works only with type normal or lognormal or skewNormal
                                rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                              - message: skew works only with type skewNormal
                                rule: '!has(self.skew) || self.type in [''skewNormal'']'
                              - message: shift works only with type lognormal or uniform
                                rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                            width:
                              maximum: 4096
                              minimum: 32
                              type: integer
                              description: The width in pixels.
                            height:
                              maximum: 4096
                              minimum: 32
                              type: integer
                              description: The height in pixels.
                            sizes:
                              items:
                                properties:
                                  width:
                                    description: The width in pixels.
                                    maximum: 4096
                                    minimum: 32
                                    type: integer
                                  height:
                                    description: The height in pixels.
                                    maximum: 4096
                                    minimum: 32
                                    type: integer
                                  weight:
                                    default: 1.0
                                    description: The relative frequency of this size.
                                    exclusiveMinimum: true
                                    maximum: 1000000.0
                                    type: number
                                    minimum: 0
                                required:
                                - width
                                - height
                                type: object
                              maxItems: 8
                              minItems: 1
                              type: array
                              description: Samples the size of each image.
                            poolSize:
                              maximum: 1000000
                              minimum: 1
                              type: integer
                              description: Draw from this many images in each step, so that caches hit. By default, all are new.
                          type: object
                          x-kubernetes-validations:
                          - message: set at most one of count, countDistribution
                            rule: '(has(self.count) ? 1 : 0) + (has(self.countDistribution) ? 1 : 0) <= 1'
                          - message: set exactly one of width, sizes
                            rule: '(has(self.width) ? 1 : 0) + (has(self.sizes) ? 1 : 0) == 1'
                          - message: set exactly one of height, sizes
                            rule: '(has(self.height) ? 1 : 0) + (has(self.sizes) ? 1 : 0) == 1'
                          - message: countDistribution.max must be from 1 to 64
                            rule: '!has(self.countDistribution) || (self.countDistribution.max >= 1.0 && self.countDistribution.max <= 64.0)'
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of inputTokens, inputDistribution
                        rule: '(has(self.inputTokens) ? 1 : 0) + (has(self.inputDistribution) ? 1 : 0) == 1'
                      - message: set at most one of outputTokens, outputDistribution
                        rule: '(has(self.outputTokens) ? 1 : 0) + (has(self.outputDistribution) ? 1 : 0) <= 1'
                    maxItems: 32
                    minItems: 1
                    type: array
                    description: Synthetic prompts. Every point runs every stage.
                  sharedPrefix:
                    description: Synthetic prompts that share prefixes.
                    properties:
                      groups:
                        description: The number of prefixes.
                        maximum: 100000
                        minimum: 1
                        type: integer
                      promptsPerGroup:
                        description: The number of users that share each prefix.
                        maximum: 100000
                        minimum: 1
                        type: integer
                      prefixTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The prefix's length.
                      prefixDistribution:
                        description: Samples the prefix's length for each group.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      uniqueTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The length of the part after the prefix.
                      uniqueDistribution:
                        description: Samples that length for each prompt.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      outputTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The response's length.
                      outputDistribution:
                        description: Samples the response's length for each prompt.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      repeatPrompts:
                        default: false
                        description: Cycle through one fixed prompt for each user, instead of a new unique part each time.
                        type: boolean
                      reuseHistory:
                        default: false
                        description: Each user keeps a conversation, with the server's real responses.
                        type: boolean
                      resendPrefix:
                        default: false
                        description: With reuseHistory, every turn starts with the prefix, not only the first.
                        type: boolean
                      maxPromptTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: A conversation restarts before this length, or before the server's context limit.
                    required:
                    - groups
                    - promptsPerGroup
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of prefixTokens, prefixDistribution
                      rule: '(has(self.prefixTokens) ? 1 : 0) + (has(self.prefixDistribution) ? 1 : 0) == 1'
                    - message: set exactly one of uniqueTokens, uniqueDistribution
                      rule: '(has(self.uniqueTokens) ? 1 : 0) + (has(self.uniqueDistribution) ? 1 : 0) == 1'
                    - message: set exactly one of outputTokens, outputDistribution
                      rule: '(has(self.outputTokens) ? 1 : 0) + (has(self.outputDistribution) ? 1 : 0) == 1'
                    - message: groups times promptsPerGroup may be 1000000 at most
                      rule: self.groups * self.promptsPerGroup <= 1000000
                  conversations:
                    description: Synthetic conversations with think time.
                    properties:
                      count:
                        description: The number of users in each instance. In a search, the number follows the load instead.
                        maximum: 100000
                        minimum: 1
                        type: integer
                      sharedPrefixTokens:
                        default: 0
                        description: The length of the system prompt that all conversations share.
                        maximum: 10000000
                        minimum: 0
                        type: integer
                      ownPrefixTokens:
                        maximum: 10000000
                        minimum: 0
                        type: integer
                        description: The length of the system prompt's part that is unique to a conversation.
                      ownPrefixDistribution:
                        description: Samples that length for each conversation.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      turns:
                        maximum: 100000
                        minimum: 1
                        type: integer
                        description: The number of turns after which a conversation restarts.
                      turnsDistribution:
                        description: Samples the number of turns for each conversation.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      inputTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The length of a turn's new input.
                      inputDistribution:
                        description: Samples that length for each turn.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      outputTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The response's length.
                      outputDistribution:
                        description: Samples the response's length for each turn.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      thinkSeconds:
                        maximum: 604800
                        minimum: 0
                        type: number
                        description: A pause after each response, which occupies its concurrency slot.
                      thinkDistribution:
                        description: Samples the pause for each turn, in seconds.
                        properties:
                          type:
                            description: The type of distribution.
                            enum:
                            - normal
                            - lognormal
                            - uniform
                            - skewNormal
                            - poisson
                            type: string
                          min:
                            description: The minimum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          max:
                            description: The maximum value.
                            maximum: 10000000
                            minimum: 0
                            type: number
                          mean:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The mean before clamping. For skewNormal, the location.
                          stdDev:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: The standard deviation before clamping. For skewNormal, the scale.
                          skew:
                            type: number
                            description: For skewNormal, the shape.
                          shift:
                            maximum: 10000000
                            minimum: 0
                            type: number
                            description: For lognormal, the origin, which the mean includes. For uniform, added to each sample.
                        required:
                        - type
                        - min
                        - max
                        type: object
                        x-kubernetes-validations:
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                        - message: every type but uniform needs a mean
                          rule: self.type == 'uniform' || has(self.mean)
                        - message: normal, lognormal and skewNormal need a stdDev
                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                        - message: a lognormal's mean must be above its shift, which is 0 by default
                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                        - message: stdDev works only with type normal or lognormal or skewNormal
                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                        - message: skew works only with type skewNormal
                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                        - message: shift works only with type lognormal or uniform
                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                      maxPromptTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The oldest turns are dropped to fit this length and the server's context limit.
                      repeatPrompts:
                        default: false
                        description: A conversation that restarts, in any stage, repeats its text instead of using new text.
                        type: boolean
                      newPrefixEachStage:
                        default: false
                        description: Each stage has a different shared prefix, so that it starts with a cold cache.
                        type: boolean
                      startAtFirstTurn:
                        default: false
                        description: Start all users at turn 1 together. By default, turn depths start in steady state.
                        type: boolean
                    required:
                    - count
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of ownPrefixTokens, ownPrefixDistribution
                      rule: '(has(self.ownPrefixTokens) ? 1 : 0) + (has(self.ownPrefixDistribution) ? 1 : 0) <= 1'
                    - message: set exactly one of turns, turnsDistribution
                      rule: '(has(self.turns) ? 1 : 0) + (has(self.turnsDistribution) ? 1 : 0) == 1'
                    - message: set exactly one of inputTokens, inputDistribution
                      rule: '(has(self.inputTokens) ? 1 : 0) + (has(self.inputDistribution) ? 1 : 0) == 1'
                    - message: set exactly one of outputTokens, outputDistribution
                      rule: '(has(self.outputTokens) ? 1 : 0) + (has(self.outputDistribution) ? 1 : 0) == 1'
                    - message: set at most one of thinkSeconds, thinkDistribution
                      rule: '(has(self.thinkSeconds) ? 1 : 0) + (has(self.thinkDistribution) ? 1 : 0) <= 1'
                  dataset:
                    description: Prompts from a file.
                    properties:
                      source:
                        description: The file, or a directory of files.
                        properties:
                          path:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                          inline:
                            maxLength: 200000
                            type: string
                            description: The file's content.
                          url:
                            maxLength: 4096
                            type: string
                            description: An http or https URL to download.
                          configMap:
                            properties:
                              name:
                                description: The object's name, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: The key that contains the value.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: A key of a ConfigMap. Only in a cluster.
                          pvc:
                            properties:
                              claimName:
                                description: The PersistentVolumeClaim, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              path:
                                default: .
                                description: The file or directory, relative to the volume's root.
                                maxLength: 1024
                                minLength: 1
                                type: string
                            required:
                            - claimName
                            type: object
                            description: A file on a volume. Only in a cluster.
                          git:
                            properties:
                              repository:
                                description: The repository's http or https URL.
                                maxLength: 4096
                                type: string
                              ref:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: A branch, tag or commit. The default is the repository's default branch.
                              path:
                                description: The file or directory, relative to the repository's root.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              username:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The user name to send with the token, if the host requires one.
                              token:
                                description: A token or password, for a private repository.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            required:
                            - repository
                            - path
                            type: object
                            x-kubernetes-validations:
                            - message: repository must look like http://host:port/path or https://..., with no user or password
                              rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                            description: A file in a git repository.
                          hub:
                            description: A tokenizer or a dataset file on Hugging Face.
                            properties:
                              model:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                              dataset:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The dataset's name, such as openai/gsm8k.
                              path:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The dataset's file, relative to the repository's root.
                              revision:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: A branch, tag or commit.
                              token:
                                description: A token, for a gated or private repository.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of model, dataset
                              rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                            - message: set path with dataset, and not with model
                              rule: has(self.dataset) == has(self.path)
                          s3:
                            description: An object in a bucket. A URL that ends with a slash is a directory.
                            properties:
                              url:
                                description: The bucket and the path, as s3://bucket/path.
                                maxLength: 1024
                                pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                type: string
                              endpoint:
                                maxLength: 4096
                                type: string
                                description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                              region:
                                maxLength: 64
                                pattern: ^[-_a-zA-Z0-9]+$
                                type: string
                                description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                              secretName:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                                description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                            required:
                            - url
                            type: object
                            x-kubernetes-validations:
                            - message: endpoint must look like http://host:port/path or https://..., with no user or password
                              rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                          rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                            ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                        - message: url must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                      format:
                        enum:
                        - json
                        - csv
                        - text
                        type: string
                        description: The format of a text file. The default is to detect it from the name and the content.
                      encoding:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The encoding of a text file, such as utf-16 or cp1252. The default is UTF-8.
                      column:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The column that contains the prompt, if it has no recognized name.
                      template:
                        maxLength: 65536
                        minLength: 1
                        type: string
                        description: The prompt, in which each {name} is replaced by the value of that column.
                      documentsColumn:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: For rerank, the column with the list of documents. The prompt is the query.
                      expectedColumn:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The column with text that a correct response contains, or with a list of alternatives.
                      imageColumns:
                        items:
                          maxLength: 1024
                          minLength: 1
                          type: string
                        maxItems: 16
                        type: array
                        description: 'The columns with image paths, URLs or bytes. Default: image and images.'
                      sessions:
                        type: boolean
                        description: Send conversations turn by turn, with the server's responses instead of the stored ones.
                      recordColumns:
                        items:
                          maxLength: 1024
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                        description: Columns to copy into each request's record, such as a category.
                      outputTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The length of responses whose row specifies none. By default, the model decides.
                      shuffle:
                        default: false
                        description: Send rows in a seeded random order.
                        type: boolean
                      cacheSalt:
                        default: true
                        description: Isolate each step and pass in the server's caches. If false, prompts are sent unchanged.
                        type: boolean
                      inferencePerfTurns:
                        description: Set when an inferencePerf workload is translated.
                        properties:
                          send:
                            description: 'first: turn 1, with a response as long as turn 2. all: every turn, as chat messages.'
                            enum:
                            - first
                            - all
                            type: string
                          minInputTokens:
                            maximum: 10000000
                            minimum: 0
                            type: integer
                            description: With first, excludes rows whose turn 1 is shorter.
                          maxInputTokens:
                            maximum: 10000000
                            minimum: 0
                            type: integer
                            description: With first, excludes rows whose turn 1 is longer.
                          minOutputTokens:
                            maximum: 10000000
                            minimum: 0
                            type: integer
                            description: With first, excludes rows whose turn 2 is shorter.
                          maxOutputTokens:
                            maximum: 10000000
                            minimum: 0
                            type: integer
                            description: With first, excludes rows whose turn 2 is longer.
                        required:
                        - send
                        type: object
                    required:
                    - source
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of column, template
                      rule: '(has(self.column) ? 1 : 0) + (has(self.template) ? 1 : 0) <= 1'
                  trace:
                    description: Recorded traffic.
                    properties:
                      source:
                        description: The file, or a directory of files.
                        properties:
                          path:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                          inline:
                            maxLength: 200000
                            type: string
                            description: The file's content.
                          url:
                            maxLength: 4096
                            type: string
                            description: An http or https URL to download.
                          configMap:
                            properties:
                              name:
                                description: The object's name, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: The key that contains the value.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: A key of a ConfigMap. Only in a cluster.
                          pvc:
                            properties:
                              claimName:
                                description: The PersistentVolumeClaim, in the task's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              path:
                                default: .
                                description: The file or directory, relative to the volume's root.
                                maxLength: 1024
                                minLength: 1
                                type: string
                            required:
                            - claimName
                            type: object
                            description: A file on a volume. Only in a cluster.
                          git:
                            properties:
                              repository:
                                description: The repository's http or https URL.
                                maxLength: 4096
                                type: string
                              ref:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: A branch, tag or commit. The default is the repository's default branch.
                              path:
                                description: The file or directory, relative to the repository's root.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              username:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The user name to send with the token, if the host requires one.
                              token:
                                description: A token or password, for a private repository.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            required:
                            - repository
                            - path
                            type: object
                            x-kubernetes-validations:
                            - message: repository must look like http://host:port/path or https://..., with no user or password
                              rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                            description: A file in a git repository.
                          hub:
                            description: A tokenizer or a dataset file on Hugging Face.
                            properties:
                              model:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                              dataset:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The dataset's name, such as openai/gsm8k.
                              path:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: The dataset's file, relative to the repository's root.
                              revision:
                                maxLength: 1024
                                minLength: 1
                                type: string
                                description: A branch, tag or commit.
                              token:
                                description: A token, for a gated or private repository.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of model, dataset
                              rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                            - message: set path with dataset, and not with model
                              rule: has(self.dataset) == has(self.path)
                          s3:
                            description: An object in a bucket. A URL that ends with a slash is a directory.
                            properties:
                              url:
                                description: The bucket and the path, as s3://bucket/path.
                                maxLength: 1024
                                pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                type: string
                              endpoint:
                                maxLength: 4096
                                type: string
                                description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                              region:
                                maxLength: 64
                                pattern: ^[-_a-zA-Z0-9]+$
                                type: string
                                description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                              secretName:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                                description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                            required:
                            - url
                            type: object
                            x-kubernetes-validations:
                            - message: endpoint must look like http://host:port/path or https://..., with no user or password
                              rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                          rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                            ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                        - message: url must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                      format:
                        enum:
                        - mooncake
                        - bailian
                        - azure
                        - burstgpt
                        - weka
                        - otel
                        - records
                        - table
                        type: string
                        description: The trace's format. The default is to detect it from the columns.
                      encoding:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: The encoding of a text file, such as utf-16 or cp1252. The default is UTF-8.
                      columns:
                        description: The names of a table's columns, where they are not recognized.
                        properties:
                          timestamp:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: 'The column of a request''s start time: a number, or a date and time.'
                          inputTokens:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The column of the prompt's length.
                          outputTokens:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The column of the response's length.
                          session:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The column whose value the turns of one session share.
                        type: object
                      timeUnit:
                        enum:
                        - s
                        - ms
                        - us
                        - ns
                        type: string
                        description: The unit of numeric timestamps. Required if neither the format nor the column gives it.
                      blockTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The number of prompt tokens for each id in hash_ids. The default is to detect it.
                      inputIncludesHistory:
                        type: boolean
                        description: 'Whether a turn''s input length includes its session''s earlier turns. Default: by format.'
                      startSeconds:
                        maximum: 316224000
                        minimum: 0
                        type: number
                        description: Excludes requests before this time, which is relative to the trace's first request.
                      endSeconds:
                        maximum: 316224000
                        minimum: 0
                        type: number
                        description: Excludes requests at or after this time.
                      maxSessions:
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                        description: Keeps only this many of the earliest sessions. A request with no session counts as one.
                      maxGapSeconds:
                        maximum: 604800
                        minimum: 0
                        type: number
                        description: Shortens each longer gap between requests, and each longer think time, to this duration.
                      contextTokens:
                        maximum: 10000000
                        minimum: 1
                        type: integer
                        description: The limit on a request's input plus output tokens. The server's limit also applies.
                      overContext:
                        default: refuse
                        description: 'What a request over the limit does: it fails the task, is omitted, or is shortened.'
                        enum:
                        - refuse
                        - skip
                        - truncate
                        type: string
                    required:
                    - source
                    type: object
                    x-kubernetes-validations:
                    - message: endSeconds must be above startSeconds, which is 0 by default
                      rule: '!has(self.endSeconds) || self.endSeconds > (has(self.startSeconds) ? self.startSeconds : 0.0)'
                  canary:
                    description: Synthetic prompts whose answers are checked, to detect corruption and leaks.
                    properties:
                      inputTokens:
                        description: The prompt's approximate length, chat template included.
                        maximum: 10000000
                        minimum: 64
                        type: integer
                      maxOutputTokens:
                        default: 256
                        description: The limit on the response's length, which includes any reasoning.
                        maximum: 10000000
                        minimum: 1
                        type: integer
                    required:
                    - inputTokens
                    type: object
                  corpus:
                    description: A UTF-8 text file from which generated prompts are cut, instead of random words.
                    properties:
                      path:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                      inline:
                        maxLength: 200000
                        type: string
                        description: The file's content.
                      url:
                        maxLength: 4096
                        type: string
                        description: An http or https URL to download.
                      configMap:
                        properties:
                          name:
                            description: The object's name, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key that contains the value.
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: A key of a ConfigMap. Only in a cluster.
                      pvc:
                        properties:
                          claimName:
                            description: The PersistentVolumeClaim, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          path:
                            default: .
                            description: The file or directory, relative to the volume's root.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                        description: A file on a volume. Only in a cluster.
                      git:
                        properties:
                          repository:
                            description: The repository's http or https URL.
                            maxLength: 4096
                            type: string
                          ref:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A branch, tag or commit. The default is the repository's default branch.
                          path:
                            description: The file or directory, relative to the repository's root.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          username:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The user name to send with the token, if the host requires one.
                          token:
                            description: A token or password, for a private repository.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        required:
                        - repository
                        - path
                        type: object
                        x-kubernetes-validations:
                        - message: repository must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        description: A file in a git repository.
                      hub:
                        description: A tokenizer or a dataset file on Hugging Face.
                        properties:
                          model:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                          dataset:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The dataset's name, such as openai/gsm8k.
                          path:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The dataset's file, relative to the repository's root.
                          revision:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A branch, tag or commit.
                          token:
                            description: A token, for a gated or private repository.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of model, dataset
                          rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                        - message: set path with dataset, and not with model
                          rule: has(self.dataset) == has(self.path)
                      s3:
                        description: An object in a bucket. A URL that ends with a slash is a directory.
                        properties:
                          url:
                            description: The bucket and the path, as s3://bucket/path.
                            maxLength: 1024
                            pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                            type: string
                          endpoint:
                            maxLength: 4096
                            type: string
                            description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                          region:
                            maxLength: 64
                            pattern: ^[-_a-zA-Z0-9]+$
                            type: string
                            description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                          secretName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                            description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: endpoint must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                      rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                        ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                    - message: url must look like http://host:port/path or https://..., with no user or password
                      rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  inferencePerf:
                    description: An inference-perf configuration, which also defines the stages.
                    properties:
                      path:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                      inline:
                        maxLength: 200000
                        type: string
                        description: The file's content.
                      url:
                        maxLength: 4096
                        type: string
                        description: An http or https URL to download.
                      configMap:
                        properties:
                          name:
                            description: The object's name, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key that contains the value.
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: A key of a ConfigMap. Only in a cluster.
                      pvc:
                        properties:
                          claimName:
                            description: The PersistentVolumeClaim, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          path:
                            default: .
                            description: The file or directory, relative to the volume's root.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                        description: A file on a volume. Only in a cluster.
                      git:
                        properties:
                          repository:
                            description: The repository's http or https URL.
                            maxLength: 4096
                            type: string
                          ref:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A branch, tag or commit. The default is the repository's default branch.
                          path:
                            description: The file or directory, relative to the repository's root.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          username:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The user name to send with the token, if the host requires one.
                          token:
                            description: A token or password, for a private repository.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        required:
                        - repository
                        - path
                        type: object
                        x-kubernetes-validations:
                        - message: repository must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        description: A file in a git repository.
                      hub:
                        description: A tokenizer or a dataset file on Hugging Face.
                        properties:
                          model:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                          dataset:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The dataset's name, such as openai/gsm8k.
                          path:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The dataset's file, relative to the repository's root.
                          revision:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A branch, tag or commit.
                          token:
                            description: A token, for a gated or private repository.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of model, dataset
                          rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                        - message: set path with dataset, and not with model
                          rule: has(self.dataset) == has(self.path)
                      s3:
                        description: An object in a bucket. A URL that ends with a slash is a directory.
                        properties:
                          url:
                            description: The bucket and the path, as s3://bucket/path.
                            maxLength: 1024
                            pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                            type: string
                          endpoint:
                            maxLength: 4096
                            type: string
                            description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                          region:
                            maxLength: 64
                            pattern: ^[-_a-zA-Z0-9]+$
                            type: string
                            description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                          secretName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                            description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: endpoint must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                      rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                        ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                    - message: url must look like http://host:port/path or https://..., with no user or password
                      rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  mix:
                    items:
                      description: One of the request streams of a mix. Its target settings override those of every target.
                      properties:
                        name:
                          description: The class's name in results.
                          maxLength: 32
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                          type: string
                        weight:
                          maximum: 1000000
                          minimum: 1.0e-06
                          type: number
                          description: The class's share of a stage's load, relative to the other weights. The default is 1.
                        rate:
                          exclusiveMinimum: true
                          maximum: 100000
                          type: number
                          description: A fixed load in requests per second, over all instances, whatever the stage's load.
                          minimum: 0
                        concurrency:
                          maximum: 20000
                          minimum: 1
                          type: integer
                          description: A fixed number of requests in flight, over all instances, whatever the stage's load.
                        speedup:
                          maximum: 100000
                          minimum: 0.001
                          type: number
                          description: A fixed multiple of a trace's recorded speed, whatever the stage's load.
                        workload:
                          properties:
                            fixedLength:
                              items:
                                properties:
                                  inputTokens:
                                    maximum: 10000000
                                    minimum: 1
                                    type: integer
                                  inputDistribution:
                                    properties:
                                      type:
                                        enum:
                                        - normal
                                        - lognormal
                                        - uniform
                                        - skewNormal
                                        - poisson
                                        type: string
                                      min:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      max:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      mean:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      stdDev:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      skew:
                                        type: number
                                      shift:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                    required:
                                    - type
                                    - min
                                    - max
                                    type: object
                                    x-kubernetes-validations:
                                    - message: min must not be above max
                                      rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                    - message: every type but uniform needs a mean
                                      rule: self.type == 'uniform' || has(self.mean)
                                    - message: normal, lognormal and skewNormal need a stdDev
                                      rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                    - message: a lognormal's mean must be above its shift, which is 0 by default
                                      rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                    - message: mean works only with type normal or lognormal or skewNormal or poisson
                                      rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                    - message: stdDev works only with type normal or lognormal or skewNormal
                                      rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                    - message: skew works only with type skewNormal
                                      rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                    - message: shift works only with type lognormal or uniform
                                      rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                  outputTokens:
                                    maximum: 10000000
                                    minimum: 1
                                    type: integer
                                  outputDistribution:
                                    properties:
                                      type:
                                        enum:
                                        - normal
                                        - lognormal
                                        - uniform
                                        - skewNormal
                                        - poisson
                                        type: string
                                      min:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      max:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      mean:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      stdDev:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                      skew:
                                        type: number
                                      shift:
                                        maximum: 10000000
                                        minimum: 0
                                        type: number
                                    required:
                                    - type
                                    - min
                                    - max
                                    type: object
                                    x-kubernetes-validations:
                                    - message: min must not be above max
                                      rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                    - message: every type but uniform needs a mean
                                      rule: self.type == 'uniform' || has(self.mean)
                                    - message: normal, lognormal and skewNormal need a stdDev
                                      rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                    - message: a lognormal's mean must be above its shift, which is 0 by default
                                      rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                    - message: mean works only with type normal or lognormal or skewNormal or poisson
                                      rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                    - message: stdDev works only with type normal or lognormal or skewNormal
                                      rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                    - message: skew works only with type skewNormal
                                      rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                    - message: shift works only with type lognormal or uniform
                                      rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                  batchSize:
                                    maximum: 2048
                                    minimum: 1
                                    type: integer
                                  images:
                                    properties:
                                      count:
                                        maximum: 64
                                        minimum: 1
                                        type: integer
                                      countDistribution:
                                        properties:
                                          type:
                                            enum:
                                            - normal
                                            - lognormal
                                            - uniform
                                            - skewNormal
                                            - poisson
                                            type: string
                                          min:
                                            maximum: 10000000
                                            minimum: 0
                                            type: number
                                          max:
                                            maximum: 10000000
                                            minimum: 0
                                            type: number
                                          mean:
                                            maximum: 10000000
                                            minimum: 0
                                            type: number
                                          stdDev:
                                            maximum: 10000000
                                            minimum: 0
                                            type: number
                                          skew:
                                            type: number
                                          shift:
                                            maximum: 10000000
                                            minimum: 0
                                            type: number
                                        required:
                                        - type
                                        - min
                                        - max
                                        type: object
                                        x-kubernetes-validations:
                                        - message: min must not be above max
                                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                        - message: every type but uniform needs a mean
                                          rule: self.type == 'uniform' || has(self.mean)
                                        - message: normal, lognormal and skewNormal need a stdDev
                                          rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                        - message: a lognormal's mean must be above its shift, which is 0 by default
                                          rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                        - message: mean works only with type normal or lognormal or skewNormal or poisson
                                          rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                        - message: stdDev works only with type normal or lognormal or skewNormal
                                          rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                        - message: skew works only with type skewNormal
                                          rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                        - message: shift works only with type lognormal or uniform
                                          rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                      width:
                                        maximum: 4096
                                        minimum: 32
                                        type: integer
                                      height:
                                        maximum: 4096
                                        minimum: 32
                                        type: integer
                                      sizes:
                                        items:
                                          properties:
                                            width:
                                              maximum: 4096
                                              minimum: 32
                                              type: integer
                                            height:
                                              maximum: 4096
                                              minimum: 32
                                              type: integer
                                            weight:
                                              default: 1.0
                                              exclusiveMinimum: true
                                              maximum: 1000000.0
                                              type: number
                                              minimum: 0
                                          required:
                                          - width
                                          - height
                                          type: object
                                        maxItems: 8
                                        minItems: 1
                                        type: array
                                      poolSize:
                                        maximum: 1000000
                                        minimum: 1
                                        type: integer
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set at most one of count, countDistribution
                                      rule: '(has(self.count) ? 1 : 0) + (has(self.countDistribution) ? 1 : 0) <= 1'
                                    - message: set exactly one of width, sizes
                                      rule: '(has(self.width) ? 1 : 0) + (has(self.sizes) ? 1 : 0) == 1'
                                    - message: set exactly one of height, sizes
                                      rule: '(has(self.height) ? 1 : 0) + (has(self.sizes) ? 1 : 0) == 1'
                                    - message: countDistribution.max must be from 1 to 64
                                      rule: '!has(self.countDistribution) || (self.countDistribution.max >= 1.0 && self.countDistribution.max <= 64.0)'
                                type: object
                                x-kubernetes-validations:
                                - message: set exactly one of inputTokens, inputDistribution
                                  rule: '(has(self.inputTokens) ? 1 : 0) + (has(self.inputDistribution) ? 1 : 0) == 1'
                                - message: set at most one of outputTokens, outputDistribution
                                  rule: '(has(self.outputTokens) ? 1 : 0) + (has(self.outputDistribution) ? 1 : 0) <= 1'
                              maxItems: 32
                              minItems: 1
                              type: array
                            sharedPrefix:
                              properties:
                                groups:
                                  maximum: 100000
                                  minimum: 1
                                  type: integer
                                promptsPerGroup:
                                  maximum: 100000
                                  minimum: 1
                                  type: integer
                                prefixTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                prefixDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                uniqueTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                uniqueDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                outputTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                outputDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                repeatPrompts:
                                  default: false
                                  type: boolean
                                reuseHistory:
                                  default: false
                                  type: boolean
                                resendPrefix:
                                  default: false
                                  type: boolean
                                maxPromptTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                              required:
                              - groups
                              - promptsPerGroup
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of prefixTokens, prefixDistribution
                                rule: '(has(self.prefixTokens) ? 1 : 0) + (has(self.prefixDistribution) ? 1 : 0) == 1'
                              - message: set exactly one of uniqueTokens, uniqueDistribution
                                rule: '(has(self.uniqueTokens) ? 1 : 0) + (has(self.uniqueDistribution) ? 1 : 0) == 1'
                              - message: set exactly one of outputTokens, outputDistribution
                                rule: '(has(self.outputTokens) ? 1 : 0) + (has(self.outputDistribution) ? 1 : 0) == 1'
                              - message: groups times promptsPerGroup may be 1000000 at most
                                rule: self.groups * self.promptsPerGroup <= 1000000
                            conversations:
                              properties:
                                count:
                                  maximum: 100000
                                  minimum: 1
                                  type: integer
                                sharedPrefixTokens:
                                  default: 0
                                  maximum: 10000000
                                  minimum: 0
                                  type: integer
                                ownPrefixTokens:
                                  maximum: 10000000
                                  minimum: 0
                                  type: integer
                                ownPrefixDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                turns:
                                  maximum: 100000
                                  minimum: 1
                                  type: integer
                                turnsDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                inputTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                inputDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                outputTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                outputDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                thinkSeconds:
                                  maximum: 604800
                                  minimum: 0
                                  type: number
                                thinkDistribution:
                                  properties:
                                    type:
                                      enum:
                                      - normal
                                      - lognormal
                                      - uniform
                                      - skewNormal
                                      - poisson
                                      type: string
                                    min:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    max:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    mean:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    stdDev:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                    skew:
                                      type: number
                                    shift:
                                      maximum: 10000000
                                      minimum: 0
                                      type: number
                                  required:
                                  - type
                                  - min
                                  - max
                                  type: object
                                  x-kubernetes-validations:
                                  - message: min must not be above max
                                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  - message: every type but uniform needs a mean
                                    rule: self.type == 'uniform' || has(self.mean)
                                  - message: normal, lognormal and skewNormal need a stdDev
                                    rule: self.type in ['uniform', 'poisson'] || has(self.stdDev)
                                  - message: a lognormal's mean must be above its shift, which is 0 by default
                                    rule: 'self.type != ''lognormal'' || !has(self.mean) || self.mean > (has(self.shift) ? self.shift : 0.0)'
                                  - message: mean works only with type normal or lognormal or skewNormal or poisson
                                    rule: '!has(self.mean) || self.type in [''normal'', ''lognormal'', ''skewNormal'', ''poisson'']'
                                  - message: stdDev works only with type normal or lognormal or skewNormal
                                    rule: '!has(self.stdDev) || self.type in [''normal'', ''lognormal'', ''skewNormal'']'
                                  - message: skew works only with type skewNormal
                                    rule: '!has(self.skew) || self.type in [''skewNormal'']'
                                  - message: shift works only with type lognormal or uniform
                                    rule: '!has(self.shift) || self.type in [''lognormal'', ''uniform'']'
                                maxPromptTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                repeatPrompts:
                                  default: false
                                  type: boolean
                                newPrefixEachStage:
                                  default: false
                                  type: boolean
                                startAtFirstTurn:
                                  default: false
                                  type: boolean
                              required:
                              - count
                              type: object
                              x-kubernetes-validations:
                              - message: set at most one of ownPrefixTokens, ownPrefixDistribution
                                rule: '(has(self.ownPrefixTokens) ? 1 : 0) + (has(self.ownPrefixDistribution) ? 1 : 0) <= 1'
                              - message: set exactly one of turns, turnsDistribution
                                rule: '(has(self.turns) ? 1 : 0) + (has(self.turnsDistribution) ? 1 : 0) == 1'
                              - message: set exactly one of inputTokens, inputDistribution
                                rule: '(has(self.inputTokens) ? 1 : 0) + (has(self.inputDistribution) ? 1 : 0) == 1'
                              - message: set exactly one of outputTokens, outputDistribution
                                rule: '(has(self.outputTokens) ? 1 : 0) + (has(self.outputDistribution) ? 1 : 0) == 1'
                              - message: set at most one of thinkSeconds, thinkDistribution
                                rule: '(has(self.thinkSeconds) ? 1 : 0) + (has(self.thinkDistribution) ? 1 : 0) <= 1'
                            dataset:
                              properties:
                                source:
                                  properties:
                                    path:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    inline:
                                      maxLength: 200000
                                      type: string
                                    url:
                                      maxLength: 4096
                                      type: string
                                    configMap:
                                      properties:
                                        name:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                        key:
                                          maxLength: 253
                                          pattern: ^[-._a-zA-Z0-9]+$
                                          type: string
                                      required:
                                      - name
                                      - key
                                      type: object
                                    pvc:
                                      properties:
                                        claimName:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                        path:
                                          default: .
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                      required:
                                      - claimName
                                      type: object
                                    git:
                                      properties:
                                        repository:
                                          maxLength: 4096
                                          type: string
                                        ref:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        path:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        username:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        token:
                                          properties:
                                            secret:
                                              properties:
                                                name:
                                                  maxLength: 253
                                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                                  type: string
                                                key:
                                                  maxLength: 253
                                                  pattern: ^[-._a-zA-Z0-9]+$
                                                  type: string
                                              required:
                                              - name
                                              - key
                                              type: object
                                            env:
                                              maxLength: 253
                                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                          - message: set at least one of secret, env
                                            rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                                      required:
                                      - repository
                                      - path
                                      type: object
                                      x-kubernetes-validations:
                                      - message: repository must look like http://host:port/path or https://..., with no user or password
                                        rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                    hub:
                                      properties:
                                        model:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        dataset:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        path:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        revision:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        token:
                                          properties:
                                            secret:
                                              properties:
                                                name:
                                                  maxLength: 253
                                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                                  type: string
                                                key:
                                                  maxLength: 253
                                                  pattern: ^[-._a-zA-Z0-9]+$
                                                  type: string
                                              required:
                                              - name
                                              - key
                                              type: object
                                            env:
                                              maxLength: 253
                                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                          - message: set at least one of secret, env
                                            rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                                      type: object
                                      x-kubernetes-validations:
                                      - message: set exactly one of model, dataset
                                        rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                                      - message: set path with dataset, and not with model
                                        rule: has(self.dataset) == has(self.path)
                                    s3:
                                      properties:
                                        url:
                                          maxLength: 1024
                                          pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                          type: string
                                        endpoint:
                                          maxLength: 4096
                                          type: string
                                        region:
                                          maxLength: 64
                                          pattern: ^[-_a-zA-Z0-9]+$
                                          type: string
                                        secretName:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                      required:
                                      - url
                                      type: object
                                      x-kubernetes-validations:
                                      - message: endpoint must look like http://host:port/path or https://..., with no user or password
                                        rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                  type: object
                                  x-kubernetes-validations:
                                  - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                                    rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1
                                      : 0) + (has(self.hub) ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                                  - message: url must look like http://host:port/path or https://..., with no user or password
                                    rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                format:
                                  enum:
                                  - json
                                  - csv
                                  - text
                                  type: string
                                encoding:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                column:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                template:
                                  maxLength: 65536
                                  minLength: 1
                                  type: string
                                documentsColumn:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                expectedColumn:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                imageColumns:
                                  items:
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  maxItems: 16
                                  type: array
                                sessions:
                                  type: boolean
                                recordColumns:
                                  items:
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  maxItems: 32
                                  type: array
                                outputTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                shuffle:
                                  default: false
                                  type: boolean
                                cacheSalt:
                                  default: true
                                  type: boolean
                                inferencePerfTurns:
                                  properties:
                                    send:
                                      enum:
                                      - first
                                      - all
                                      type: string
                                    minInputTokens:
                                      maximum: 10000000
                                      minimum: 0
                                      type: integer
                                    maxInputTokens:
                                      maximum: 10000000
                                      minimum: 0
                                      type: integer
                                    minOutputTokens:
                                      maximum: 10000000
                                      minimum: 0
                                      type: integer
                                    maxOutputTokens:
                                      maximum: 10000000
                                      minimum: 0
                                      type: integer
                                  required:
                                  - send
                                  type: object
                              required:
                              - source
                              type: object
                              x-kubernetes-validations:
                              - message: set at most one of column, template
                                rule: '(has(self.column) ? 1 : 0) + (has(self.template) ? 1 : 0) <= 1'
                            trace:
                              properties:
                                source:
                                  properties:
                                    path:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    inline:
                                      maxLength: 200000
                                      type: string
                                    url:
                                      maxLength: 4096
                                      type: string
                                    configMap:
                                      properties:
                                        name:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                        key:
                                          maxLength: 253
                                          pattern: ^[-._a-zA-Z0-9]+$
                                          type: string
                                      required:
                                      - name
                                      - key
                                      type: object
                                    pvc:
                                      properties:
                                        claimName:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                        path:
                                          default: .
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                      required:
                                      - claimName
                                      type: object
                                    git:
                                      properties:
                                        repository:
                                          maxLength: 4096
                                          type: string
                                        ref:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        path:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        username:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        token:
                                          properties:
                                            secret:
                                              properties:
                                                name:
                                                  maxLength: 253
                                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                                  type: string
                                                key:
                                                  maxLength: 253
                                                  pattern: ^[-._a-zA-Z0-9]+$
                                                  type: string
                                              required:
                                              - name
                                              - key
                                              type: object
                                            env:
                                              maxLength: 253
                                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                          - message: set at least one of secret, env
                                            rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                                      required:
                                      - repository
                                      - path
                                      type: object
                                      x-kubernetes-validations:
                                      - message: repository must look like http://host:port/path or https://..., with no user or password
                                        rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                    hub:
                                      properties:
                                        model:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        dataset:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        path:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        revision:
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                        token:
                                          properties:
                                            secret:
                                              properties:
                                                name:
                                                  maxLength: 253
                                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                                  type: string
                                                key:
                                                  maxLength: 253
                                                  pattern: ^[-._a-zA-Z0-9]+$
                                                  type: string
                                              required:
                                              - name
                                              - key
                                              type: object
                                            env:
                                              maxLength: 253
                                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                          - message: set at least one of secret, env
                                            rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                                      type: object
                                      x-kubernetes-validations:
                                      - message: set exactly one of model, dataset
                                        rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                                      - message: set path with dataset, and not with model
                                        rule: has(self.dataset) == has(self.path)
                                    s3:
                                      properties:
                                        url:
                                          maxLength: 1024
                                          pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                          type: string
                                        endpoint:
                                          maxLength: 4096
                                          type: string
                                        region:
                                          maxLength: 64
                                          pattern: ^[-_a-zA-Z0-9]+$
                                          type: string
                                        secretName:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                          type: string
                                      required:
                                      - url
                                      type: object
                                      x-kubernetes-validations:
                                      - message: endpoint must look like http://host:port/path or https://..., with no user or password
                                        rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                  type: object
                                  x-kubernetes-validations:
                                  - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                                    rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1
                                      : 0) + (has(self.hub) ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                                  - message: url must look like http://host:port/path or https://..., with no user or password
                                    rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                format:
                                  enum:
                                  - mooncake
                                  - bailian
                                  - azure
                                  - burstgpt
                                  - weka
                                  - otel
                                  - records
                                  - table
                                  type: string
                                encoding:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                columns:
                                  properties:
                                    timestamp:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    inputTokens:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    outputTokens:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    session:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                  type: object
                                timeUnit:
                                  enum:
                                  - s
                                  - ms
                                  - us
                                  - ns
                                  type: string
                                blockTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                inputIncludesHistory:
                                  type: boolean
                                startSeconds:
                                  maximum: 316224000
                                  minimum: 0
                                  type: number
                                endSeconds:
                                  maximum: 316224000
                                  minimum: 0
                                  type: number
                                maxSessions:
                                  maximum: 1000000000
                                  minimum: 1
                                  type: integer
                                maxGapSeconds:
                                  maximum: 604800
                                  minimum: 0
                                  type: number
                                contextTokens:
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                                overContext:
                                  default: refuse
                                  enum:
                                  - refuse
                                  - skip
                                  - truncate
                                  type: string
                              required:
                              - source
                              type: object
                              x-kubernetes-validations:
                              - message: endSeconds must be above startSeconds, which is 0 by default
                                rule: '!has(self.endSeconds) || self.endSeconds > (has(self.startSeconds) ? self.startSeconds : 0.0)'
                            canary:
                              properties:
                                inputTokens:
                                  maximum: 10000000
                                  minimum: 64
                                  type: integer
                                maxOutputTokens:
                                  default: 256
                                  maximum: 10000000
                                  minimum: 1
                                  type: integer
                              required:
                              - inputTokens
                              type: object
                            corpus:
                              properties:
                                path:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                inline:
                                  maxLength: 200000
                                  type: string
                                url:
                                  maxLength: 4096
                                  type: string
                                configMap:
                                  properties:
                                    name:
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      type: string
                                    key:
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                pvc:
                                  properties:
                                    claimName:
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      type: string
                                    path:
                                      default: .
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                  required:
                                  - claimName
                                  type: object
                                git:
                                  properties:
                                    repository:
                                      maxLength: 4096
                                      type: string
                                    ref:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    path:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    username:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    token:
                                      properties:
                                        secret:
                                          properties:
                                            name:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                              type: string
                                            key:
                                              maxLength: 253
                                              pattern: ^[-._a-zA-Z0-9]+$
                                              type: string
                                          required:
                                          - name
                                          - key
                                          type: object
                                        env:
                                          maxLength: 253
                                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: set at least one of secret, env
                                        rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                                  required:
                                  - repository
                                  - path
                                  type: object
                                  x-kubernetes-validations:
                                  - message: repository must look like http://host:port/path or https://..., with no user or password
                                    rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                                hub:
                                  properties:
                                    model:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    dataset:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    path:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    revision:
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    token:
                                      properties:
                                        secret:
                                          properties:
                                            name:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                              type: string
                                            key:
                                              maxLength: 253
                                              pattern: ^[-._a-zA-Z0-9]+$
                                              type: string
                                          required:
                                          - name
                                          - key
                                          type: object
                                        env:
                                          maxLength: 253
                                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: set at least one of secret, env
                                        rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                                  type: object
                                  x-kubernetes-validations:
                                  - message: set exactly one of model, dataset
                                    rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                                  - message: set path with dataset, and not with model
                                    rule: has(self.dataset) == has(self.path)
                                s3:
                                  properties:
                                    url:
                                      maxLength: 1024
                                      pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                                      type: string
                                    endpoint:
                                      maxLength: 4096
                                      type: string
                                    region:
                                      maxLength: 64
                                      pattern: ^[-_a-zA-Z0-9]+$
                                      type: string
                                    secretName:
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      type: string
                                  required:
                                  - url
                                  type: object
                                  x-kubernetes-validations:
                                  - message: endpoint must look like http://host:port/path or https://..., with no user or password
                                    rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                                rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0)
                                  + (has(self.hub) ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                              - message: url must look like http://host:port/path or https://..., with no user or password
                                rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of fixedLength, sharedPrefix, conversations, dataset, trace, canary
                            rule: '(has(self.fixedLength) ? 1 : 0) + (has(self.sharedPrefix) ? 1 : 0) + (has(self.conversations) ? 1 : 0) + (has(self.dataset) ? 1 : 0) + (has(self.trace) ? 1 : 0) + (has(self.canary)
                              ? 1 : 0) == 1'
                          - message: set at most one of corpus, dataset
                            rule: '(has(self.corpus) ? 1 : 0) + (has(self.dataset) ? 1 : 0) <= 1'
                          description: As spec.workload, without inferencePerf and mix.
                        slo:
                          description: Limits for this class's requests alone. spec.slo applies to all requests together.
                          properties:
                            minSuccessPercent:
                              exclusiveMinimum: true
                              maximum: 100
                              type: number
                              description: The minimum success rate, such as 99. If unset, a failed request exceeds every limit.
                              minimum: 1
                            minCorrectPercent:
                              exclusiveMinimum: true
                              maximum: 100
                              type: number
                              description: The minimum share of checked responses that are correct, such as 99.
                              minimum: 1
                            ttft:
                              properties:
                                maxMs:
                                  description: The limit, in milliseconds.
                                  exclusiveMinimum: true
                                  maximum: 604800000
                                  type: number
                                  minimum: 0
                                percentile:
                                  default: 99.0
                                  description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                                  maximum: 100
                                  minimum: 1
                                  type: number
                              required:
                              - maxMs
                              type: object
                              description: Time to the first token.
                            timeToAnswer:
                              properties:
                                maxMs:
                                  description: The limit, in milliseconds.
                                  exclusiveMinimum: true
                                  maximum: 604800000
                                  type: number
                                  minimum: 0
                                percentile:
                                  default: 99.0
                                  description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                                  maximum: 100
                                  minimum: 1
                                  type: number
                              required:
                              - maxMs
                              type: object
                              description: Time to the first token that is not reasoning. A response with none exceeds the limit.
                            tpot:
                              properties:
                                maxMs:
                                  description: The limit, in milliseconds.
                                  exclusiveMinimum: true
                                  maximum: 604800000
                                  type: number
                                  minimum: 0
                                percentile:
                                  default: 99.0
                                  description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                                  maximum: 100
                                  minimum: 1
                                  type: number
                              required:
                              - maxMs
                              type: object
                              description: A request's mean time per token after the first.
                            tokensPerSecondPerUser:
                              properties:
                                min:
                                  description: The limit, in output tokens per second.
                                  maximum: 1000000
                                  minimum: 0.001
                                  type: number
                                percentile:
                                  default: 99.0
                                  description: The percentage of requests that must be at least this fast.
                                  maximum: 100
                                  minimum: 1
                                  type: number
                              required:
                              - min
                              type: object
                              description: A request's output speed after the first token. It is a limit on tpot, as a rate.
                            itl:
                              properties:
                                maxMs:
                                  description: The limit, in milliseconds.
                                  exclusiveMinimum: true
                                  maximum: 604800000
                                  type: number
                                  minimum: 0
                                percentile:
                                  default: 99.0
                                  description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                                  maximum: 100
                                  minimum: 1
                                  type: number
                              required:
                              - maxMs
                              type: object
                              description: The intervals between token chunks, pooled over requests.
                            e2e:
                              properties:
                                maxMs:
                                  description: The limit, in milliseconds.
                                  exclusiveMinimum: true
                                  maximum: 604800000
                                  type: number
                                  minimum: 0
                                percentile:
                                  default: 99.0
                                  description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                                  maximum: 100
                                  minimum: 1
                                  type: number
                              required:
                              - maxMs
                              type: object
                              description: Time to the last token.
                          type: object
                          x-kubernetes-validations:
                          - message: set at most one of tpot, tokensPerSecondPerUser
                            rule: '(has(self.tpot) ? 1 : 0) + (has(self.tokensPerSecondPerUser) ? 1 : 0) <= 1'
                        model:
                          maxLength: 256
                          minLength: 1
                          type: string
                          description: The model or LoRA adapter to request.
                        api:
                          description: The API to call.
                          enum:
                          - completions
                          - chat
                          - responses
                          - messages
                          - embeddings
                          - rerank
                          type: string
                        apiKey:
                          description: Replaces the target's key or ServiceAccount token.
                          properties:
                            secret:
                              properties:
                                name:
                                  description: The object's name, in the task's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: The key that contains the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: The Secret that contains the value, in a cluster.
                            env:
                              maxLength: 253
                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                              type: string
                              description: The environment variable that contains the value, in a local run.
                          type: object
                          x-kubernetes-validations:
                          - message: set at least one of secret, env
                            rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        headers:
                          items:
                            properties:
                              name:
                                description: The header's name.
                                maxLength: 128
                                pattern: ^[-A-Za-z0-9_.]+$
                                type: string
                              value:
                                maxLength: 1024
                                pattern: ^[ -~]*$
                                type: string
                                description: A value that is not secret.
                              valueFrom:
                                description: A secret value.
                                properties:
                                  secret:
                                    properties:
                                      name:
                                        description: The object's name, in the task's namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                        type: string
                                      key:
                                        description: The key that contains the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret that contains the value, in a cluster.
                                  env:
                                    maxLength: 253
                                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                    type: string
                                    description: The environment variable that contains the value, in a local run.
                                type: object
                                x-kubernetes-validations:
                                - message: set at least one of secret, env
                                  rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of value, valueFrom
                              rule: '(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) == 1'
                            - message: this header holds a credential, so give it by valueFrom
                              rule: '!has(self.value) || !self.name.matches(''(?i)(authorization|cookie|api[-_]?key|[-_]token$|secret|password)'')'
                          maxItems: 16
                          type: array
                          description: Added to the target's headers, of which they replace those with the same name.
                        extraBody:
                          type: object
                          description: Added to the target's extraBody, of which they replace the fields with the same name.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - workload
                      type: object
                      x-kubernetes-validations:
                      - message: set at most one of weight, rate, concurrency, speedup
                        rule: '(has(self.weight) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.concurrency) ? 1 : 0) + (has(self.speedup) ? 1 : 0) <= 1'
                      - message: a class's speedup requires a trace workload
                        rule: '!has(self.speedup) || has(self.workload.trace)'
                      - message: 'a class''s fixedLength has one point: give each point a class of its own'
                        rule: '!has(self.workload.fixedLength) || size(self.workload.fixedLength) == 1'
                    maxItems: 16
                    minItems: 1
                    type: array
                    description: Request classes that run at the same time.
                type: object
                x-kubernetes-validations:
                - message: set exactly one of fixedLength, sharedPrefix, conversations, dataset, trace, canary, inferencePerf, mix
                  rule: '(has(self.fixedLength) ? 1 : 0) + (has(self.sharedPrefix) ? 1 : 0) + (has(self.conversations) ? 1 : 0) + (has(self.dataset) ? 1 : 0) + (has(self.trace) ? 1 : 0) + (has(self.canary)
                    ? 1 : 0) + (has(self.inferencePerf) ? 1 : 0) + (has(self.mix) ? 1 : 0) == 1'
                - message: set at most one of corpus, dataset, inferencePerf, mix
                  rule: '(has(self.corpus) ? 1 : 0) + (has(self.dataset) ? 1 : 0) + (has(self.inferencePerf) ? 1 : 0) + (has(self.mix) ? 1 : 0) <= 1'
                - message: each class of a mix must have a unique name
                  rule: '!has(self.mix) || self.mix.all(c, self.mix.exists_one(d, d.name == c.name))'
                - message: a mix needs a class with no rate, concurrency or speedup, which takes the stage's load
                  rule: '!has(self.mix) || self.mix.exists(c, !has(c.rate) && !has(c.concurrency) && !has(c.speedup))'
                description: The prompts and the output lengths.
              stages:
                items:
                  description: One load level. With both requests and durationSeconds, it stops at the first limit.
                  properties:
                    concurrency:
                      maximum: 20000
                      minimum: 1
                      type: integer
                      description: Requests in flight from each instance. A new one is sent when one completes.
                    rate:
                      exclusiveMinimum: true
                      maximum: 100000
                      type: number
                      description: Requests per second from each instance, sent without waiting for responses.
                      minimum: 0
                    speedup:
                      maximum: 100000
                      minimum: 0.001
                      type: number
                      description: Replays a trace's timestamps once, this many times as fast, divided among the instances.
                    arrivals:
                      enum:
                      - poisson
                      - constant
                      - scattered
                      - gamma
                      type: string
                      description: 'scattered (the default): random times with an exact count; poisson; constant; or gamma.'
                    burstiness:
                      maximum: 1000
                      minimum: 0.01
                      type: number
                      description: The shape of gamma arrivals, as in vLLM. 1 (the default) is Poisson, and less is burstier.
                    endRate:
                      exclusiveMinimum: true
                      maximum: 100000
                      type: number
                      description: The rate changes linearly from rate to this value. Such a stage sets no capacity.
                      minimum: 0
                    maxConcurrency:
                      maximum: 20000
                      minimum: 1
                      type: integer
                      description: Arrivals wait while an instance has this many requests in flight. The wait is in TTFT.
                    disconnect:
                      description: A share of the clients disconnects early.
                      properties:
                        percent:
                          description: The percentage of the requests whose client disconnects.
                          exclusiveMaximum: true
                          exclusiveMinimum: true
                          type: number
                          minimum: 0
                          maximum: 100
                        afterSeconds:
                          description: The time from sending such a request to closing its connection.
                          exclusiveMinimum: true
                          maximum: 604800
                          type: number
                          minimum: 0
                      required:
                      - percent
                      - afterSeconds
                      type: object
                    requests:
                      maximum: 1000000000
                      minimum: 1
                      type: integer
                      description: Stop after each instance has sent this many requests.
                    durationSeconds:
                      exclusiveMinimum: true
                      maximum: 604800
                      type: number
                      description: Stop sending after this duration. Requests in flight still complete and are measured.
                      minimum: 0
                    rampSeconds:
                      maximum: 604800
                      minimum: 0
                      type: number
                      description: Unmeasured load before the stage, which excludes the initial burst from the percentiles.
                    pauseSeconds:
                      maximum: 604800
                      minimum: 0
                      type: number
                      description: Idle time before the next stage.
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of concurrency, rate, speedup
                    rule: '(has(self.concurrency) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.speedup) ? 1 : 0) == 1'
                  - message: arrivals requires rate, not concurrency
                    rule: '!has(self.arrivals) || has(self.rate)'
                  - message: 'speedup excludes requests: select rows with the trace''s startSeconds and endSeconds'
                    rule: '!has(self.speedup) || !has(self.requests)'
                  - message: 'burstiness requires arrivals: gamma'
                    rule: '!has(self.burstiness) || (has(self.arrivals) && self.arrivals == ''gamma'')'
                  - message: endRate requires rate and durationSeconds
                    rule: '!has(self.endRate) || (has(self.rate) && has(self.durationSeconds))'
                  - message: endRate excludes requests, which could end the stage before it reaches endRate
                    rule: '!has(self.endRate) || !has(self.requests)'
                  - message: maxConcurrency requires rate
                    rule: '!has(self.maxConcurrency) || has(self.rate)'
                maxItems: 64
                minItems: 1
                type: array
                description: The load levels, in order.
              search:
                description: Finds the capacity, instead of stages.
                properties:
                  concurrency:
                    properties:
                      min:
                        default: 1
                        description: The lowest concurrency to try, over all instances.
                        maximum: 20000
                        minimum: 1
                        type: integer
                      max:
                        description: The highest concurrency to try, over all instances.
                        maximum: 20000
                        minimum: 1
                        type: integer
                    required:
                    - max
                    type: object
                    x-kubernetes-validations:
                    - message: min must not be above max
                      rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                    description: Search by concurrency.
                  rate:
                    properties:
                      min:
                        default: 1.0
                        description: The lowest rate to try, over all instances.
                        maximum: 100000
                        minimum: 0.0001
                        type: number
                      max:
                        description: The highest rate to try, over all instances.
                        maximum: 100000
                        minimum: 0.0001
                        type: number
                    required:
                    - max
                    type: object
                    x-kubernetes-validations:
                    - message: min must not be above max
                      rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                    description: Search by requests per second.
                  speedup:
                    properties:
                      min:
                        default: 1.0
                        description: The lowest speedup to try.
                        maximum: 100000
                        minimum: 0.001
                        type: number
                      max:
                        description: The highest speedup to try.
                        maximum: 100000
                        minimum: 0.001
                        type: number
                    required:
                    - max
                    type: object
                    x-kubernetes-validations:
                    - message: min must not be above max
                      rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                    description: Search by a trace's speed. Each step replays the whole selection, whatever its duration.
                  arrivals:
                    enum:
                    - poisson
                    - constant
                    - scattered
                    - gamma
                    type: string
                    description: As in a stage.
                  burstiness:
                    maximum: 1000
                    minimum: 0.01
                    type: number
                    description: As in a stage.
                  durationSeconds:
                    default: 30.0
                    description: The minimum measured duration of a step. It is extended for long responses.
                    exclusiveMinimum: true
                    maximum: 604800
                    type: number
                    minimum: 0
                  rampSeconds:
                    maximum: 604800
                    minimum: 0
                    type: number
                    description: Unmeasured load before each step. The default is a fifth of the step, or one E2E. With speedup, it is in the trace's recorded time, and the default is 0.
                  tolerancePercent:
                    default: 5.0
                    description: Stop when a passing and a failing load differ by at most this percentage.
                    maximum: 100
                    minimum: 0.5
                    type: number
                  required:
                    exclusiveMinimum: true
                    maximum: 100000
                    type: number
                    description: The SLO is missed if the capacity is below this load.
                    minimum: 0
                type: object
                x-kubernetes-validations:
                - message: set exactly one of concurrency, rate, speedup
                  rule: '(has(self.concurrency) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.speedup) ? 1 : 0) == 1'
                - message: arrivals requires rate, not concurrency
                  rule: '!has(self.arrivals) || has(self.rate)'
                - message: 'burstiness requires arrivals: gamma'
                  rule: '!has(self.burstiness) || (has(self.arrivals) && self.arrivals == ''gamma'')'
              repetitions:
                maximum: 50
                minimum: 1
                type: integer
                description: 'How many times to run the stages, with new prompts. The targets alternate. Default: 1.'
              slo:
                description: The limits that determine the verdict.
                properties:
                  minSuccessPercent:
                    exclusiveMinimum: true
                    maximum: 100
                    type: number
                    description: The minimum success rate, such as 99. If unset, a failed request exceeds every limit.
                    minimum: 1
                  minCorrectPercent:
                    exclusiveMinimum: true
                    maximum: 100
                    type: number
                    description: The minimum share of checked responses that are correct, such as 99.
                    minimum: 1
                  ttft:
                    properties:
                      maxMs:
                        description: The limit, in milliseconds.
                        exclusiveMinimum: true
                        maximum: 604800000
                        type: number
                        minimum: 0
                      percentile:
                        default: 99.0
                        description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                        maximum: 100
                        minimum: 1
                        type: number
                    required:
                    - maxMs
                    type: object
                    description: Time to the first token.
                  timeToAnswer:
                    properties:
                      maxMs:
                        description: The limit, in milliseconds.
                        exclusiveMinimum: true
                        maximum: 604800000
                        type: number
                        minimum: 0
                      percentile:
                        default: 99.0
                        description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                        maximum: 100
                        minimum: 1
                        type: number
                    required:
                    - maxMs
                    type: object
                    description: Time to the first token that is not reasoning. A response with none exceeds the limit.
                  tpot:
                    properties:
                      maxMs:
                        description: The limit, in milliseconds.
                        exclusiveMinimum: true
                        maximum: 604800000
                        type: number
                        minimum: 0
                      percentile:
                        default: 99.0
                        description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                        maximum: 100
                        minimum: 1
                        type: number
                    required:
                    - maxMs
                    type: object
                    description: A request's mean time per token after the first.
                  tokensPerSecondPerUser:
                    properties:
                      min:
                        description: The limit, in output tokens per second.
                        maximum: 1000000
                        minimum: 0.001
                        type: number
                      percentile:
                        default: 99.0
                        description: The percentage of requests that must be at least this fast.
                        maximum: 100
                        minimum: 1
                        type: number
                    required:
                    - min
                    type: object
                    description: A request's output speed after the first token. It is a limit on tpot, as a rate.
                  itl:
                    properties:
                      maxMs:
                        description: The limit, in milliseconds.
                        exclusiveMinimum: true
                        maximum: 604800000
                        type: number
                        minimum: 0
                      percentile:
                        default: 99.0
                        description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                        maximum: 100
                        minimum: 1
                        type: number
                    required:
                    - maxMs
                    type: object
                    description: The intervals between token chunks, pooled over requests.
                  e2e:
                    properties:
                      maxMs:
                        description: The limit, in milliseconds.
                        exclusiveMinimum: true
                        maximum: 604800000
                        type: number
                        minimum: 0
                      percentile:
                        default: 99.0
                        description: The percentage of requests that must be within the limit, such as 99 or 99.9.
                        maximum: 100
                        minimum: 1
                        type: number
                    required:
                    - maxMs
                    type: object
                    description: Time to the last token.
                type: object
                x-kubernetes-validations:
                - message: set at most one of tpot, tokensPerSecondPerUser
                  rule: '(has(self.tpot) ? 1 : 0) + (has(self.tokensPerSecondPerUser) ? 1 : 0) <= 1'
              goodput:
                description: The per-request limits that define the goodput. The default is the SLO's.
                properties:
                  ttftMs:
                    exclusiveMinimum: true
                    maximum: 604800000
                    type: number
                    description: Time to the first token.
                    minimum: 0
                  tpotMs:
                    exclusiveMinimum: true
                    maximum: 604800000
                    type: number
                    description: Mean time per token after the first.
                    minimum: 0
                  meanItlMs:
                    exclusiveMinimum: true
                    maximum: 604800000
                    type: number
                    description: Mean interval between token chunks.
                    minimum: 0
                  e2eMs:
                    exclusiveMinimum: true
                    maximum: 604800000
                    type: number
                    description: Time to the last token.
                    minimum: 0
                  e2ePerTokenMs:
                    exclusiveMinimum: true
                    maximum: 604800000
                    type: number
                    description: Time to the last token, divided by the number of output tokens.
                    minimum: 0
                type: object
              sizing:
                properties:
                  concurrency:
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                    description: The demand, as concurrent users.
                  rate:
                    exclusiveMinimum: true
                    maximum: 1000000000
                    type: number
                    description: The demand, as requests per second.
                    minimum: 0
                  replicas:
                    maximum: 100000
                    minimum: 1
                    type: integer
                    description: The replicas of each measured target, unless the cluster reports them.
                  acceleratorsPerReplica:
                    maximum: 100000
                    minimum: 1
                    type: integer
                    description: Used unless the cluster reports the accelerators.
                  pricePerReplicaHour:
                    exclusiveMinimum: true
                    maximum: 1000000000
                    type: number
                    description: In any currency. Costs are in the same one.
                    minimum: 0
                type: object
                x-kubernetes-validations:
                - message: set at most one of concurrency, rate
                  rule: '(has(self.concurrency) ? 1 : 0) + (has(self.rate) ? 1 : 0) <= 1'
                description: Converts each capacity to replicas and cost, assuming linear scaling.
              baseline:
                description: An earlier run that this one must not be worse than.
                properties:
                  source:
                    description: A stored result file. It does not change when tasks are deleted or run again.
                    properties:
                      path:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: A local file or directory, relative to the manifest's directory. Not in a cluster.
                      inline:
                        maxLength: 200000
                        type: string
                        description: The file's content.
                      url:
                        maxLength: 4096
                        type: string
                        description: An http or https URL to download.
                      configMap:
                        properties:
                          name:
                            description: The object's name, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key that contains the value.
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: A key of a ConfigMap. Only in a cluster.
                      pvc:
                        properties:
                          claimName:
                            description: The PersistentVolumeClaim, in the task's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          path:
                            default: .
                            description: The file or directory, relative to the volume's root.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - claimName
                        type: object
                        description: A file on a volume. Only in a cluster.
                      git:
                        properties:
                          repository:
                            description: The repository's http or https URL.
                            maxLength: 4096
                            type: string
                          ref:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A branch, tag or commit. The default is the repository's default branch.
                          path:
                            description: The file or directory, relative to the repository's root.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          username:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The user name to send with the token, if the host requires one.
                          token:
                            description: A token or password, for a private repository.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        required:
                        - repository
                        - path
                        type: object
                        x-kubernetes-validations:
                        - message: repository must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.repository) || self.repository.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                        description: A file in a git repository.
                      hub:
                        description: A tokenizer or a dataset file on Hugging Face.
                        properties:
                          model:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The model's name, such as Qwen/Qwen3-8B. Only for a tokenizer.
                          dataset:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The dataset's name, such as openai/gsm8k.
                          path:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: The dataset's file, relative to the repository's root.
                          revision:
                            maxLength: 1024
                            minLength: 1
                            type: string
                            description: A branch, tag or commit.
                          token:
                            description: A token, for a gated or private repository.
                            properties:
                              secret:
                                properties:
                                  name:
                                    description: The object's name, in the task's namespace.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  key:
                                    description: The key that contains the value.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                required:
                                - name
                                - key
                                type: object
                                description: The Secret that contains the value, in a cluster.
                              env:
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                description: The environment variable that contains the value, in a local run.
                            type: object
                            x-kubernetes-validations:
                            - message: set at least one of secret, env
                              rule: '(has(self.secret) ? 1 : 0) + (has(self.env) ? 1 : 0) >= 1'
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of model, dataset
                          rule: '(has(self.model) ? 1 : 0) + (has(self.dataset) ? 1 : 0) == 1'
                        - message: set path with dataset, and not with model
                          rule: has(self.dataset) == has(self.path)
                      s3:
                        description: An object in a bucket. A URL that ends with a slash is a directory.
                        properties:
                          url:
                            description: The bucket and the path, as s3://bucket/path.
                            maxLength: 1024
                            pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                            type: string
                          endpoint:
                            maxLength: 4096
                            type: string
                            description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                          region:
                            maxLength: 64
                            pattern: ^[-_a-zA-Z0-9]+$
                            type: string
                            description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                          secretName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                            description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: endpoint must look like http://host:port/path or https://..., with no user or password
                          rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of path, inline, url, configMap, pvc, git, hub, s3
                      rule: '(has(self.path) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.hub)
                        ? 1 : 0) + (has(self.s3) ? 1 : 0) == 1'
                    - message: url must look like http://host:port/path or https://..., with no user or password
                      rule: '!has(self.url) || self.url.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  task:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A completed BenchmarkTask in the same namespace.
                  lastPassing:
                    default: false
                    description: Compare with this task's last passing run.
                    type: boolean
                  tolerancePercent:
                    default: 5.0
                    description: A smaller change is not a regression.
                    maximum: 1000
                    minimum: 0
                    type: number
                type: object
                x-kubernetes-validations:
                - message: 'set exactly one of source, task or lastPassing: true'
                  rule: '(has(self.source) ? 1 : 0) + (has(self.task) ? 1 : 0) + (self.lastPassing ? 1 : 0) == 1'
              warmupRequests:
                default: 1
                description: Unmeasured requests from each instance before a target's first step.
                maximum: 10000
                minimum: 0
                type: integer
              parallelInstances:
                default: 1
                description: The number of load generators. Each runs every stage in full, so traffic is multiplied.
                maximum: 100
                minimum: 1
                type: integer
              workers:
                maximum: 64
                minimum: 1
                type: integer
                description: 'Processes that divide each instance''s load. Default: as needed, within its CPU and memory.'
              memory:
                default: 1Gi
                description: Each instance's memory request and limit in a cluster, such as 512Mi or 2Gi.
                maxLength: 16
                pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|M|G)$
                type: string
              timeoutSeconds:
                exclusiveMinimum: true
                maximum: 604800
                type: number
                description: 'The timeout for one target''s load in one repetition. Default: none while it progresses.'
                minimum: 0
              startTimeoutSeconds:
                default: 900.0
                description: The timeout for a named target to roll out, and again for the instances to be ready.
                exclusiveMinimum: true
                maximum: 604800
                type: number
                minimum: 0
              limits:
                description: Request timeouts and failure limits.
                properties:
                  requestSeconds:
                    default: 600.0
                    description: The timeout for a complete request.
                    exclusiveMinimum: true
                    maximum: 604800
                    type: number
                    minimum: 0
                  stallSeconds:
                    default: 120.0
                    description: The timeout for each token of a streaming response.
                    exclusiveMinimum: true
                    maximum: 604800
                    type: number
                    minimum: 0
                  drainSeconds:
                    exclusiveMinimum: true
                    maximum: 604800
                    type: number
                    description: 'The timeout for requests in flight when a stage stops sending. Default: requestSeconds.'
                    minimum: 0
                  maxInFlight:
                    default: 10000
                    description: In a rate stage, the limit on requests in flight per instance. Further arrivals fail.
                    maximum: 20000
                    minimum: 1
                    type: integer
                  maxConsecutiveFailures:
                    default: 20
                    description: The run stops after this many consecutive failures. 0 disables the limit.
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                type: object
              seed:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: Seeds prompts, lengths and arrival times. The default is new for each run, and recorded.
              records:
                properties:
                  claimName:
                    description: The PersistentVolumeClaim, in the task's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  path:
                    default: .
                    description: The file or directory, relative to the volume's root.
                    maxLength: 1024
                    minLength: 1
                    type: string
                required:
                - claimName
                type: object
                description: A directory on a volume for every request's timings and response, in a cluster.
              export:
                description: Stores each run's result file, report and records in a bucket or a directory.
                properties:
                  s3:
                    description: A bucket, and a prefix in it.
                    properties:
                      url:
                        description: The bucket and the path, as s3://bucket/path.
                        maxLength: 1024
                        pattern: ^s3://[-_.a-zA-Z0-9]+(/[^/]+)*/?$
                        type: string
                      endpoint:
                        maxLength: 4096
                        type: string
                        description: The server's URL. The default is AWS_ENDPOINT_URL, or else Amazon S3.
                      region:
                        maxLength: 64
                        pattern: ^[-_a-zA-Z0-9]+$
                        type: string
                        description: The bucket's region. The default is AWS_REGION, or else us-east-1.
                      secretName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: 'A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: the pod''s identity.'
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: endpoint must look like http://host:port/path or https://..., with no user or password
                      rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
                  pvc:
                    properties:
                      claimName:
                        description: The PersistentVolumeClaim, in the task's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      path:
                        default: .
                        description: The file or directory, relative to the volume's root.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - claimName
                    type: object
                    description: A directory on a volume. Only in a cluster.
                  path:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: A local directory, relative to the manifest's directory. Not in a cluster.
                  publicUrl:
                    maxLength: 4096
                    type: string
                    description: The URL at which a web server serves the destination, for status.export.reportUrl.
                  records:
                    default: false
                    description: Also export every request's timings and response. It needs no spec.records volume.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: set at most one of s3, pvc, path
                  rule: '(has(self.s3) ? 1 : 0) + (has(self.pvc) ? 1 : 0) + (has(self.path) ? 1 : 0) <= 1'
                - message: publicUrl must look like http://host:port/path or https://..., with no user or password
                  rule: '!has(self.publicUrl) || self.publicUrl.matches(''^https?://[^/?#@ ]+([/?#][^ ]*)?$'')'
              pod:
                description: Settings of the instances' pods.
                properties:
                  cpu:
                    maxLength: 16
                    pattern: ^([0-9]+m|[0-9]+(\.[0-9]+)?)$
                    type: string
                    description: The CPU request, as a string such as 500m or "1". The chart's default is 250m.
                  cpuLimit:
                    maxLength: 16
                    pattern: ^([0-9]+m|[0-9]+(\.[0-9]+)?)$
                    type: string
                    description: A CPU limit. There is none by default, because throttling distorts timings.
                  nodeSelector:
                    additionalProperties:
                      maxLength: 317
                      type: string
                    maxProperties: 32
                    type: object
                    description: Labels that the node must have.
                  tolerations:
                    items:
                      properties:
                        key:
                          maxLength: 317
                          type: string
                          description: The taint's key. If unset, it matches every key.
                        operator:
                          enum:
                          - Equal
                          - Exists
                          type: string
                          description: Whether the value must match.
                        value:
                          maxLength: 317
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: The taint's effect. If unset, it matches every effect.
                        tolerationSeconds:
                          type: integer
                          description: How long a NoExecute taint is tolerated.
                      type: object
                    maxItems: 16
                    type: array
                    description: Taints to tolerate.
                  affinity:
                    properties:
                      nodeAffinity:
                        type: object
                        description: The nodes to run on.
                        x-kubernetes-preserve-unknown-fields: true
                      podAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 8
                            type: array
                            description: Pod affinity terms that must hold.
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 8
                            type: array
                            description: Weighted pod affinity terms.
                        type: object
                        description: The pods to run near.
                      podAntiAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 8
                            type: array
                            description: Pod affinity terms that must hold.
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 8
                            type: array
                            description: Weighted pod affinity terms.
                        type: object
                        description: The pods to avoid, such as those of the target.
                    type: object
                    description: Affinity rules, as in a pod spec. They are added to the operator's own.
                  topologySpreadConstraints:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 8
                    type: array
                    description: As in a pod spec. The default labelSelector matches the run's instances.
                  labels:
                    additionalProperties:
                      maxLength: 317
                      type: string
                    maxProperties: 32
                    type: object
                    description: Additional labels.
                  annotations:
                    additionalProperties:
                      maxLength: 2048
                      type: string
                    maxProperties: 32
                    type: object
                    description: Additional annotations.
                  serviceAccountName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: An existing ServiceAccount. The default is one that the operator creates for the task.
                  imagePullSecrets:
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    maxItems: 8
                    type: array
                    description: Names of Secrets to pull the image with.
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The PriorityClass.
                type: object
              schedule:
                description: Reruns the task by cron, in a cluster.
                properties:
                  cron:
                    description: Minute, hour, day of month, month and day of week, or a macro such as @daily.
                    maxLength: 200
                    type: string
                  timeZone:
                    default: UTC
                    description: The IANA time zone of cron, such as Europe/Berlin.
                    maxLength: 64
                    type: string
                  suspend:
                    default: false
                    description: Set true to skip the scheduled times. A run in progress continues.
                    type: boolean
                required:
                - cron
                type: object
                x-kubernetes-validations:
                - message: cron must have five fields, as in "0 2 * * *", or be a macro such as @daily
                  rule: self.cron.matches(r'^(@hourly|@daily|@midnight|@weekly|@monthly|@yearly|@annually|[^@ ]+( +[^ ]+){4})\z')
                - message: the minute in cron must be *, 0 to 59, or a list, range or step of those
                  rule: self.cron.matches(r'^@|^([^ ]+ +){0}(\*|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?(,(\*|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)*( |\z)')
                - message: the hour in cron must be *, 0 to 23, or a list, range or step of those
                  rule: self.cron.matches(r'^@|^([^ ]+ +){1}(\*|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,(\*|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*( |\z)')
                - message: the day of month in cron must be *, 1 to 31, or a list, range or step of those
                  rule: self.cron.matches(r'^@|^([^ ]+ +){2}(\*|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,(\*|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*(
                    |\z)')
                - message: the month in cron must be *, 1 to 12 or JAN to DEC, or a list, range or step of those
                  rule: self.cron.matches(r'^@|^([^ ]+ +){3}(\*|(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?)(/[1-9][0-9]?)?(,(\*|(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?)(/[1-9][0-9]?)?)*(
                    |\z)')
                - message: the day of week in cron must be *, 0 to 7 or SUN to SAT, or a list, range or step of those
                  rule: self.cron.matches(r'^@|^([^ ]+ +){4}(\*|([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)))?)(/[1-9][0-9]?)?(,(\*|([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)))?)(/[1-9][0-9]?)?)*(
                    |\z)')
                - message: timeZone must be an IANA time zone, such as Europe/Berlin
                  rule: self.timeZone.matches('^[A-Z]') && self.timeZone != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self.timeZone) >= 0
              cancel:
                default: false
                description: Set true to stop the load immediately. Existing results are kept.
                type: boolean
              rerun:
                maxLength: 253
                minLength: 1
                type: string
                description: Each new value starts a run in a cluster. Removing the value does not.
              rerunOnTargetChange:
                default: false
                description: Measure again when a named target changes or is rolled out.
                type: boolean
              shareTarget:
                default: false
                description: Run even while another task loads the same target. By default the later one waits.
                type: boolean
            required:
            - workload
            type: object
            x-kubernetes-validations:
            - message: set at most one of target, targets
              rule: '(has(self.target) ? 1 : 0) + (has(self.targets) ? 1 : 0) <= 1'
            - message: set at most one of stages, search
              rule: '(has(self.stages) ? 1 : 0) + (has(self.search) ? 1 : 0) <= 1'
            - message: repetitions requires stages. To repeat a search, run the task several times and pass every result to benchtask compare
              rule: '!has(self.search) || !has(self.repetitions) || self.repetitions == 1'
            - message: set target or targets
              rule: has(self.target) || has(self.targets) || has(self.workload.inferencePerf)
            - message: set stages or search
              rule: has(self.stages) || has(self.search) || has(self.workload.inferencePerf)
            - message: speedup requires a trace workload, or a mix whose weighted classes are traces
              rule: has(self.workload.trace) || has(self.workload.mix) || ((!has(self.search) || !has(self.search.speedup)) && (!has(self.stages) || self.stages.all(s, !has(s.speedup))))
            - message: search.speedup requires slo
              rule: '!has(self.search) || !has(self.search.speedup) || has(self.slo) || (has(self.workload.mix) && self.workload.mix.exists(c, has(c.slo)))'
            - message: an inferencePerf workload defines the stages, so remove stages
              rule: '!(has(self.stages) && has(self.workload.inferencePerf))'
            - message: each item of targets must have a unique name
              rule: '!has(self.targets) || self.targets.all(t, has(t.name) && self.targets.exists_one(u, has(u.name) && u.name == t.name))'
            - message: with a fixedLength workload, each stage needs requests or durationSeconds
              rule: '!has(self.workload.fixedLength) || !has(self.stages) || self.stages.all(s, has(s.requests) || has(s.durationSeconds))'
            - message: with a canary workload, each stage needs requests or durationSeconds
              rule: '!has(self.workload.canary) || !has(self.stages) || self.stages.all(s, has(s.requests) || has(s.durationSeconds))'
            - message: 'targets times workload points times stages times repetitions may be 200 at most: split the task'
              rule: '!has(self.stages) || (has(self.targets) ? size(self.targets) : 1) * (has(self.workload.fixedLength) ? size(self.workload.fixedLength) : 1) * (has(self.repetitions) ? self.repetitions
                : 1) * size(self.stages) <= 200'
            - message: 'a search may cover 8 targets times workload points at most: split the task'
              rule: '!has(self.search) || (has(self.targets) ? size(self.targets) : 1) * (has(self.workload.fixedLength) ? size(self.workload.fixedLength) : 1) * (has(self.repetitions) ? self.repetitions
                : 1) <= 8'
            - message: with a mix, each stage with a concurrency or a rate needs requests or durationSeconds
              rule: '!has(self.workload.mix) || !has(self.stages) || self.stages.all(s, has(s.speedup) || has(s.requests) || has(s.durationSeconds))'
            - message: 'with a mix, targets times stages times repetitions times (classes + 3) may be 247 at most, and a search counts as 13 stages: split the task'
              rule: '!has(self.workload.mix) || (has(self.targets) ? size(self.targets) : 1) * (has(self.workload.fixedLength) ? size(self.workload.fixedLength) : 1) * (has(self.repetitions) ? self.repetitions
                : 1) * (has(self.stages) ? size(self.stages) : 13) * (size(self.workload.mix) + 3) <= 247'
            - message: 'spec.slo.ttft, timeToAnswer, tpot, tokensPerSecondPerUser and itl need streamed responses: limit e2e, or remove stream: false from the target'
              rule: '!has(self.slo) || !(has(self.slo.ttft) || has(self.slo.tpot) || has(self.slo.itl) || has(self.slo.timeToAnswer) || has(self.slo.tokensPerSecondPerUser)) || ((!has(self.target) || !has(self.target.stream)
                || self.target.stream) && (!has(self.targets) || self.targets.all(t, !has(t.stream) || t.stream)))'
            - message: unless api is embeddings or rerank, each fixedLength point needs outputTokens or outputDistribution, and takes no batchSize
              rule: 'has(self.workload.mix) ? self.workload.mix.all(c, !(has(c.api) ? !(has(c.api) && c.api in [''embeddings'', ''rerank'']) : (has(self.target) && !(has(self.target.api) && self.target.api
                in [''embeddings'', ''rerank'']) || has(self.targets) && self.targets.exists(t, !(has(t.api) && t.api in [''embeddings'', ''rerank''])))) || (!has(c.workload.fixedLength) || c.workload.fixedLength.all(p,
                (has(p.outputTokens) || has(p.outputDistribution)) && !has(p.batchSize)))) : !(has(self.target) && !(has(self.target.api) && self.target.api in [''embeddings'', ''rerank'']) || has(self.targets)
                && self.targets.exists(t, !(has(t.api) && t.api in [''embeddings'', ''rerank'']))) || (!has(self.workload.fixedLength) || self.workload.fixedLength.all(p, (has(p.outputTokens) || has(p.outputDistribution))
                && !has(p.batchSize)))'
            - message: 'embeddings and rerank generate no tokens: use a fixedLength or dataset workload, with no output length and no sessions or expectedColumn'
              rule: 'has(self.workload.mix) ? self.workload.mix.all(c, !(has(c.api) ? (has(c.api) && c.api in [''embeddings'', ''rerank'']) : (has(self.target) && (has(self.target.api) && self.target.api
                in [''embeddings'', ''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''embeddings'', ''rerank''])))) || (has(c.workload.fixedLength) ? c.workload.fixedLength.all(p,
                !has(p.outputTokens) && !has(p.outputDistribution)) : has(c.workload.dataset) && !has(c.workload.dataset.outputTokens) && !has(c.workload.dataset.expectedColumn) && !(has(c.workload.dataset.sessions)
                && c.workload.dataset.sessions))) : !(has(self.target) && (has(self.target.api) && self.target.api in [''embeddings'', ''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api)
                && t.api in [''embeddings'', ''rerank'']))) || (has(self.workload.fixedLength) ? self.workload.fixedLength.all(p, !has(p.outputTokens) && !has(p.outputDistribution)) : has(self.workload.dataset)
                && !has(self.workload.dataset.outputTokens) && !has(self.workload.dataset.expectedColumn) && !(has(self.workload.dataset.sessions) && self.workload.dataset.sessions))'
            - message: 'embeddings and rerank have only an E2E latency: limit slo.e2e or goodput.e2eMs, and in a mix put other limits in the slo of another class'
              rule: 'has(self.workload.mix) ? self.workload.mix.all(c, !(has(c.api) ? (has(c.api) && c.api in [''embeddings'', ''rerank'']) : (has(self.target) && (has(self.target.api) && self.target.api
                in [''embeddings'', ''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''embeddings'', ''rerank''])))) || (!(has(self.slo) && (has(self.slo.ttft) || has(self.slo.timeToAnswer)
                || has(self.slo.tpot) || has(self.slo.itl) || has(self.slo.tokensPerSecondPerUser))) && !(has(c.slo) && (has(c.slo.ttft) || has(c.slo.timeToAnswer) || has(c.slo.tpot) || has(c.slo.itl) ||
                has(c.slo.tokensPerSecondPerUser))) && !(has(self.goodput) && (has(self.goodput.ttftMs) || has(self.goodput.tpotMs) || has(self.goodput.meanItlMs) || has(self.goodput.e2ePerTokenMs)))))
                : !(has(self.target) && (has(self.target.api) && self.target.api in [''embeddings'', ''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''embeddings'',
                ''rerank'']))) || (!(has(self.slo) && (has(self.slo.ttft) || has(self.slo.timeToAnswer) || has(self.slo.tpot) || has(self.slo.itl) || has(self.slo.tokensPerSecondPerUser))) && !(has(self.slo)
                && (has(self.slo.ttft) || has(self.slo.timeToAnswer) || has(self.slo.tpot) || has(self.slo.itl) || has(self.slo.tokensPerSecondPerUser))) && !(has(self.goodput) && (has(self.goodput.ttftMs)
                || has(self.goodput.tpotMs) || has(self.goodput.meanItlMs) || has(self.goodput.e2ePerTokenMs))))'
            - message: images work only with the chat, responses and messages APIs
              rule: 'has(self.workload.mix) ? self.workload.mix.all(c, !(has(c.api) ? (has(c.api) && c.api in [''completions'', ''embeddings'', ''rerank'']) : (has(self.target) && (has(self.target.api)
                && self.target.api in [''completions'', ''embeddings'', ''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''completions'', ''embeddings'', ''rerank'']))))
                || (!has(c.workload.fixedLength) || c.workload.fixedLength.all(p, !has(p.images)))) : !(has(self.target) && (has(self.target.api) && self.target.api in [''completions'', ''embeddings'',
                ''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''completions'', ''embeddings'', ''rerank'']))) || (!has(self.workload.fixedLength) || self.workload.fixedLength.all(p,
                !has(p.images)))'
            - message: for the rerank API, a dataset needs documentsColumn
              rule: 'has(self.workload.mix) ? self.workload.mix.all(c, !(has(c.api) ? (has(c.api) && c.api in [''rerank'']) : (has(self.target) && (has(self.target.api) && self.target.api in [''rerank''])
                || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''rerank''])))) || (!has(c.workload.dataset) || has(c.workload.dataset.documentsColumn))) : !(has(self.target) &&
                (has(self.target.api) && self.target.api in [''rerank'']) || has(self.targets) && self.targets.exists(t, (has(t.api) && t.api in [''rerank'']))) || (!has(self.workload.dataset) || has(self.workload.dataset.documentsColumn))'
            - message: dataset.documentsColumn works only with the rerank API
              rule: 'has(self.workload.mix) ? self.workload.mix.all(c, !(has(c.api) ? !(has(c.api) && c.api in [''rerank'']) : (has(self.target) && !(has(self.target.api) && self.target.api in [''rerank''])
                || has(self.targets) && self.targets.exists(t, !(has(t.api) && t.api in [''rerank''])))) || (!has(c.workload.dataset) || !has(c.workload.dataset.documentsColumn))) : !(has(self.target) &&
                !(has(self.target.api) && self.target.api in [''rerank'']) || has(self.targets) && self.targets.exists(t, !(has(t.api) && t.api in [''rerank'']))) || (!has(self.workload.dataset) || !has(self.workload.dataset.documentsColumn))'
            - message: 'sizing with a demand or a price needs a capacity: set slo or search'
              rule: '!has(self.sizing) || !(has(self.sizing.concurrency) || has(self.sizing.rate) || has(self.sizing.pricePerReplicaHour)) || has(self.search) || has(self.slo) || (has(self.workload.mix)
                && self.workload.mix.exists(c, has(c.slo)))'
            - message: sizing.rate needs a load by rate or speedup, because a load by concurrency overstates the rate that meets an SLO
              rule: '!has(self.sizing) || !has(self.sizing.rate) || ((!has(self.search) || !has(self.search.concurrency)) && (!has(self.stages) || self.stages.exists(s, !has(s.concurrency))))'
          status:
            description: The state of the current run, and its results so far.
            properties:
              phase:
                type: string
                description: Running from the first step. A task that misses its SLO is still Completed.
              reason:
                type: string
                description: The reason for the phase or the outcome, as one CamelCase word.
              message:
                type: string
                description: The reason as a sentence, with a hint if the run failed.
              sloMet:
                type: boolean
                description: Whether the run met the SLO. Absent if there is no SLO or no verdict.
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
                default: -1
              observedUid:
                type: string
                description: The UID of the task that this status describes. Another UID identifies a restored task.
              originalUid:
                type: string
                description: For a restored task, the UID under which the run was created.
              run:
                type: string
                description: The run's name.
              rerun:
                type: string
                description: The value of spec.rerun when the run was created.
              admitted:
                type: boolean
                description: True once the operator has allowed the run to create its pods. Absent in a local run.
              requeue:
                description: Present if the run released its pods because they could not all start.
                properties:
                  count:
                    type: integer
                  reason:
                    description: Why the last attempt could not start, such as Unschedulable.
                    type: string
                  retryTime:
                    description: The earliest time of the next attempt.
                    type: string
                  timeoutStartTime:
                    description: The time from which spec.startTimeoutSeconds counts over all attempts.
                    type: string
                type: object
              instanceLog:
                description: The last log lines of a failed instance, with credentials redacted.
                properties:
                  pod:
                    type: string
                  lines:
                    items:
                      type: string
                    type: array
                type: object
              seed:
                type: integer
                description: Set spec.seed to this value to send the same requests again.
              startTime:
                type: string
                description: The time at which the run started.
              completionTime:
                type: string
                description: The time at which the run ended.
              heartbeatTime:
                type: string
                description: Until the run ends, the operator renews this at least once a minute.
              conditions:
                description: Complete, Failed and SLOMet, and for GitOps tools Ready, Reconciling and Stalled.
                items:
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                    observedGeneration:
                      type: integer
                  type: object
                type: array
              progress:
                description: The running step.
                properties:
                  step:
                    type: integer
                  steps:
                    type: integer
                    description: The total number of steps. Absent in a search.
                  stepOfTotal:
                    type: string
                    description: Such as 2/5, for kubectl get.
                  description:
                    type: string
                  percent:
                    type: integer
                  sent:
                    type: integer
                  succeeded:
                    type: integer
                  failed:
                    type: integer
                  recent:
                    description: The last seconds of the running step, over all instances.
                    properties:
                      windowSeconds:
                        type: number
                      requestsPerSecond:
                        description: Successful requests.
                        type: number
                      outputTokensPerSecond:
                        type: number
                      errorsPerSecond:
                        type: number
                      inFlight:
                        type: integer
                      ttftMs:
                        description: Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%.
                        properties:
                          count:
                            type: integer
                          mean:
                            type: number
                          p50:
                            type: number
                          p90:
                            type: number
                          p95:
                            type: number
                          p99:
                            type: number
                          max:
                            type: number
                        type: object
                      tpotMs:
                        description: Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%.
                        properties:
                          count:
                            type: integer
                          mean:
                            type: number
                          p50:
                            type: number
                          p90:
                            type: number
                          p95:
                            type: number
                          p99:
                            type: number
                          max:
                            type: number
                        type: object
                      e2eMs:
                        description: Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%.
                        properties:
                          count:
                            type: integer
                          mean:
                            type: number
                          p50:
                            type: number
                          p90:
                            type: number
                          p95:
                            type: number
                          p99:
                            type: number
                          max:
                            type: number
                        type: object
                    type: object
                type: object
              headline:
                type: string
                description: The main figure, as text for kubectl get.
              targets:
                items:
                  description: The properties of a measured target.
                  properties:
                    name:
                      type: string
                    url:
                      type: string
                    model:
                      type: string
                    api:
                      type: string
                    contextLimit:
                      type: integer
                    serverVersion:
                      type: string
                    honorsCacheSalt:
                      type: boolean
                      description: Whether cache_salt isolates the prefix cache. Absent if the task sends no salt.
                    honorsMediaUuid:
                      type: boolean
                      description: Whether a uuid isolates the media caches. Absent if the task sends no unchanged media.
                    connectionPolicy:
                      type: string
                      description: rotate or persistent. Absent in 0.1 results, which are comparable with both.
                    deployment:
                      description: The deployment settings that the operator read from a named target.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        uid:
                          type: string
                        generation:
                          type: integer
                        revisions:
                          items:
                            type: string
                          type: array
                          description: For a Service, the workload and pod template hash of its ready pods.
                        modelUri:
                          type: string
                        replicas:
                          type: integer
                          description: The replica count when the run started. Each step result also has a count.
                        image:
                          type: string
                        accelerators:
                          type: integer
                          description: The total over all replicas, including prefill, decode and worker pods.
                        tensorParallel:
                          type: integer
                        maxSequences:
                          type: integer
                        memoryUtilization:
                          type: number
                      type: object
                    failure:
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      type: object
                      description: The reason that some steps of this target did not run.
                  type: object
                type: array
              results:
                description: One result for each step, added when the step ends.
                items:
                  properties:
                    target:
                      type: string
                    workload:
                      description: The label of the workload point.
                      type: string
                    workloadKey:
                      type: string
                      description: Identifies every workload setting that determines the load. Comparisons match on it.
                    inputTokens:
                      type: integer
                      description: The requested prompt length, if it is fixed.
                    outputTokens:
                      type: integer
                      description: The requested response length, if it is fixed.
                    step:
                      description: The step's number, from 1.
                      type: integer
                    repetition:
                      type: integer
                      description: With spec.repetitions, the repetition's number, from 1.
                    name:
                      type: string
                      description: In an item of classes, the class's name.
                    model:
                      type: string
                      description: In an item of classes, the model that the class requested.
                    stage:
                      description: The load of each instance or, in a search, of all instances together.
                      properties:
                        concurrency:
                          type: integer
                          description: Requests in flight from each instance. A new one is sent when one completes.
                        rate:
                          type: number
                          description: Requests per second from each instance, sent without waiting for responses.
                        speedup:
                          type: number
                          description: Replays a trace's timestamps once, this many times as fast, divided among the instances.
                        arrivals:
                          type: string
                          description: 'scattered (the default): random times with an exact count; poisson; constant; or gamma.'
                        burstiness:
                          type: number
                          description: The shape of gamma arrivals, as in vLLM. 1 (the default) is Poisson, and less is burstier.
                        endRate:
                          type: number
                          description: The rate changes linearly from rate to this value. Such a stage sets no capacity.
                        maxConcurrency:
                          type: integer
                          description: Arrivals wait while an instance has this many requests in flight. The wait is in TTFT.
                        disconnect:
                          description: A share of the clients disconnects early.
                          properties:
                            percent:
                              description: The percentage of the requests whose client disconnects.
                              type: number
                            afterSeconds:
                              description: The time from sending such a request to closing its connection.
                              type: number
                          type: object
                        requests:
                          type: integer
                          description: Stop after each instance has sent this many requests.
                        durationSeconds:
                          type: number
                          description: Stop sending after this duration. Requests in flight still complete and are measured.
                        rampSeconds:
                          type: number
                          description: Unmeasured load before the stage, which excludes the initial burst from the percentiles.
                        pauseSeconds:
                          type: number
                          description: Idle time before the next stage.
                      type: object
                    probe:
                      type: boolean
                      description: A search chose this step, so an SLO violation in it does not fail the task.
                    partial:
                      type: boolean
                      description: The step was interrupted. It has no verdict, sets no capacity and is not compared.
                    instances:
                      type: integer
                    replicas:
                      type: integer
                      description: The ready replicas of a named target when the step ended.
                    replicaUsage:
                      properties:
                        replicaSeconds:
                          description: The ready replicas, integrated from the step's start to its last response.
                          type: number
                        min:
                          type: integer
                        max:
                          type: integer
                        changes:
                          description: The count at the start, and its changes. A long list omits the shortest-lived counts.
                          items:
                            properties:
                              seconds:
                                type: number
                              ready:
                                type: integer
                            type: object
                          type: array
                      type: object
                      description: The ready replicas of a named target during the step.
                    requests:
                      properties:
                        sent:
                          type: integer
                        succeeded:
                          type: integer
                        failed:
                          type: integer
                        disconnected:
                          type: integer
                          description: Requests that the stage's disconnect selected. They neither succeeded nor failed.
                      type: object
                      description: Measured requests, over all instances.
                    errors:
                      description: Failures by cause, the most frequent first.
                      items:
                        properties:
                          cause:
                            type: string
                          count:
                            type: integer
                          message:
                            type: string
                        type: object
                      type: array
                    ttftMs:
                      description: Time to the first token, in milliseconds.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    timeToAnswerMs:
                      description: Time to the first token that is not reasoning, over the responses that had one.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    tpotMs:
                      description: A request's mean time for each token after the first arrival, in milliseconds.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    itlMs:
                      description: The gaps between token chunks, pooled over requests, in milliseconds.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    e2eMs:
                      description: Time to the last token, in milliseconds.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    connectMs:
                      description: Connection time. It is not in ttftMs and e2eMs, but counts against their limits.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    sloPercentiles:
                      additionalProperties:
                        additionalProperties:
                          type: number
                        type: object
                      type: object
                      description: 'The measured value at each limit''s percentile, such as {ttft: {p99.9: 412}}.'
                    durationSeconds:
                      type: number
                      description: The time from the end of the ramp until sending stopped and the last request ended.
                    requestsPerSecond:
                      type: number
                      description: Successful requests divided by durationSeconds.
                    outputTokensPerSecond:
                      type: number
                      description: Output tokens of successful requests divided by durationSeconds.
                    inputTokensPerSecond:
                      type: number
                      description: Input tokens of successful requests divided by durationSeconds.
                    inputsPerSecond:
                      type: number
                      description: For embeddings and rerank, the texts or documents divided by durationSeconds.
                    steady:
                      properties:
                        requestsPerSecond:
                          type: number
                        outputTokensPerSecond:
                          type: number
                        inputTokensPerSecond:
                          type: number
                        inputsPerSecond:
                          type: number
                      type: object
                      description: Throughput without the ramp and the drain.
                    goodput:
                      properties:
                        percent:
                          description: The percentage of the sent requests that certainly met every limit.
                          type: number
                        requestsPerSecond:
                          type: number
                      type: object
                      description: The requests that met every limit.
                    meanInputTokens:
                      type: number
                    meanOutputTokens:
                      type: number
                    meanReasoningTokens:
                      type: number
                      description: The part of meanOutputTokens that is reasoning. Absent if there was none.
                    noAnswer:
                      type: integer
                      description: Successful responses that ended during their reasoning. Absent if none had reasoning.
                    correctPercent:
                      type: number
                      description: The percentage of checked responses that were correct. Absent if none was checked.
                    checked:
                      type: integer
                      description: Successful responses that were checked against a schema, a tool choice or expected text.
                    leaks:
                      type: integer
                      description: Responses that contained another request's canary code. Any leak fails the step.
                    tokensEstimated:
                      type: boolean
                      description: Some token counts are estimates, because the server sent no usage.
                    cachedPercent:
                      type: number
                      description: The percentage of prompt tokens that the server reported as cached.
                    idealCachedPercent:
                      type: number
                      description: The percentage of prompt tokens that an unbounded cache of earlier prompts would serve.
                    sessions:
                      properties:
                        count:
                          description: The sessions that had a measured request.
                          type: integer
                        completed:
                          description: The sessions whose requests were all measured and successful.
                          type: integer
                        durationMs:
                          description: The time from a completed session's first request to its last response.
                          properties:
                            count:
                              type: integer
                            mean:
                              type: number
                            p50:
                              type: number
                            p90:
                              type: number
                            p95:
                              type: number
                            p99:
                              type: number
                            max:
                              type: number
                          type: object
                      type: object
                    recorded:
                      description: What a trace recorded for the step's requests, for comparison with the measured values.
                      properties:
                        meanInputTokens:
                          type: number
                          description: The recorded prompt length of the successful requests.
                        meanOutputTokens:
                          type: number
                          description: The recorded response length of the successful requests.
                        lastSendSeconds:
                          type: number
                          description: In a speedup stage, the last request's recorded time divided by the speedup.
                        actualLastSendSeconds:
                          type: number
                          description: In a speedup stage, the time from the step's start to its last request.
                        sendErrorMs:
                          description: How far each request was sent from its recorded time divided by the speedup.
                          properties:
                            count:
                              type: integer
                            mean:
                              type: number
                            p50:
                              type: number
                            p90:
                              type: number
                            p95:
                              type: number
                            p99:
                              type: number
                            max:
                              type: number
                          type: object
                      type: object
                    cutByLength:
                      type: integer
                      description: Responses with no forced length that a length limit truncated.
                    repeatedRows:
                      type: integer
                      description: Requests whose dataset row had been sent before in this step.
                    load:
                      description: The offered and the achieved load, over all instances.
                      properties:
                        offered:
                          description: The stage's concurrency, rate or speedup. With endRate, it is the mean rate.
                          type: number
                        achieved:
                          type: number
                          description: The mean number of requests in flight, the requests sent per second, or the speedup.
                        lateMs:
                          description: The delay between the scheduled and the actual start of requests.
                          properties:
                            count:
                              type: integer
                            mean:
                              type: number
                            p50:
                              type: number
                            p90:
                              type: number
                            p95:
                              type: number
                            p99:
                              type: number
                            max:
                              type: number
                          type: object
                        queueMs:
                          description: The wait of the requests that queued under maxConcurrency. TTFT and E2E include it.
                          properties:
                            count:
                              type: integer
                            mean:
                              type: number
                            p50:
                              type: number
                            p90:
                              type: number
                            p95:
                              type: number
                            p99:
                              type: number
                            max:
                              type: number
                          type: object
                        backoffSeconds:
                          type: number
                          description: The time that closed-loop slots spent in back-off after failures, summed over the slots.
                        meanThinkSeconds:
                          type: number
                          description: The pause after a response. With it, a concurrency counts users, not requests in flight.
                      type: object
                    client:
                      description: The health of the load generators. CPU values are the maximum over the instances.
                      properties:
                        saturated:
                          description: The client could not offer the load.
                          type: boolean
                        cpuPercent:
                          description: The CPU usage as a percentage of one core.
                          type: number
                        throttledPercent:
                          type: number
                          description: The percentage of scheduler periods in which a CPU limit throttled the process.
                        lagMs:
                          description: How late the client ran its timers. This delays sends, but not kernel timestamps.
                          properties:
                            count:
                              type: integer
                            mean:
                              type: number
                            p50:
                              type: number
                            p90:
                              type: number
                            p95:
                              type: number
                            p99:
                              type: number
                            max:
                              type: number
                          type: object
                        timingErrorMs:
                          description: For each statistic, how far that of TTFT, TPOT, ITL or E2E can be from its true value.
                          properties:
                            count:
                              type: integer
                            mean:
                              type: number
                            p50:
                              type: number
                            p90:
                              type: number
                            p95:
                              type: number
                            p99:
                              type: number
                            max:
                              type: number
                          type: object
                        timestampSource:
                          type: string
                          description: Kernel if every arrival time came from the kernel, or else Read.
                        itlSamplePercent:
                          type: number
                          description: The percentage of responses from which ITL was sampled, if the rest were read in batches.
                      type: object
                    overloaded:
                      type: boolean
                      description: In a rate or speedup stage, requests arrived faster than the server finished them.
                    server:
                      description: The server's Prometheus metrics over a step and its ramp.
                      properties:
                        software:
                          type: string
                          description: The server whose metric names were found, such as vLLM or SGLang.
                        requests:
                          type: integer
                          description: The number of requests that the server finished, from any client.
                        inputTokens:
                          type: integer
                          description: The prompt tokens that the server processed.
                        outputTokens:
                          type: integer
                          description: The tokens that the server generated.
                        queueMs:
                          type: number
                          description: The mean time that a request waited in the server's queue.
                        prefillMs:
                          type: number
                          description: The mean time from leaving the queue to the first token.
                        decodeMs:
                          type: number
                          description: The mean time from the first token to the last.
                        ttftMs:
                          type: number
                          description: The mean time from a request's arrival to its first token.
                        e2eMs:
                          type: number
                          description: The mean time from a request's arrival to its last token.
                        timingSource:
                          type: string
                          description: Responses if the times are from the measured responses, and not from Prometheus.
                        queueEstimated:
                          type: boolean
                          description: queueMs is estimated from waiting and running, because the server does not report it.
                        overheadMs:
                          type: number
                          description: The mean time that a request spent outside the servers, as in a gateway or the network.
                        gatewayOverheadMs:
                          type: number
                          description: The gateway's mean time for a request, minus that of the servers behind it.
                        running:
                          type: number
                          description: The mean number of requests being served under load, over all replicas.
                        waiting:
                          type: number
                          description: The mean number of requests in the queue under load, over all replicas.
                        kvCachePercent:
                          type: number
                          description: The mean utilization of the KV cache under load.
                        peakKvCachePercent:
                          type: number
                          description: The peak utilization of any one engine's KV cache.
                        kvCacheCount:
                          type: integer
                          description: The number of engines that reported the size of their KV cache.
                        kvCacheTokens:
                          type: integer
                          description: The size of the smallest of those caches.
                        prefixHitPercent:
                          type: number
                          description: The percentage of prompt tokens found in the prefix cache.
                        preemptions:
                          type: integer
                          description: The number of times that a running request was preempted to free the KV cache.
                        draftAcceptancePercent:
                          type: number
                          description: The percentage of speculative decoding's draft tokens that were accepted.
                        acceptanceLength:
                          type: number
                          description: The mean number of tokens that one step of speculative decoding produced.
                        prefillPool:
                          description: The prefill servers of a disaggregated deployment. The other fields exclude them.
                          properties:
                            requests:
                              type: integer
                            inputTokens:
                              type: integer
                            outputTokens:
                              type: integer
                            queueMs:
                              type: number
                            e2eMs:
                              type: number
                            waiting:
                              type: number
                            peakKvCachePercent:
                              type: number
                            kvCacheCount:
                              type: integer
                            kvCacheTokens:
                              type: integer
                            prefixHitPercent:
                              type: number
                            preemptions:
                              type: integer
                            replicas:
                              type: integer
                          type: object
                        gateway:
                          description: llm-d's endpoint picker, or Dynamo's frontend.
                          properties:
                            requests:
                              type: integer
                            inputTokens:
                              type: integer
                            outputTokens:
                              type: integer
                            queueMs:
                              type: number
                            e2eMs:
                              type: number
                            waiting:
                              type: number
                            peakKvCachePercent:
                              type: number
                            kvCacheCount:
                              type: integer
                            kvCacheTokens:
                              type: integer
                            prefixHitPercent:
                              type: number
                            preemptions:
                              type: integer
                            replicas:
                              type: integer
                          type: object
                        gpus:
                          description: The power of the target's GPUs after the ramp, from DCGM exporters.
                          properties:
                            count:
                              description: The number of GPUs that were counted.
                              type: integer
                            selection:
                              type: string
                              description: Pods if they are those of the target's pods, Listed if the spec lists them, or else All.
                            partial:
                              type: boolean
                              description: An exporter or the GPUs of a pod were not found, so the power is unknown.
                            watts:
                              type: number
                              description: The mean power of all counted GPUs together.
                            joulesPerOutputToken:
                              type: number
                              description: watts divided by the output tokens per second.
                            joulesPerRequest:
                              type: number
                              description: watts divided by the requests per second.
                          type: object
                        replicas:
                          description: The number of server processes that were scraped. One that restarted counts twice.
                          type: integer
                        replicaPercents:
                          items:
                            type: number
                          type: array
                          description: The busiest replicas' percentages of the requests, if all were scraped throughout.
                        partial:
                          description: A replica or a part of the step was not scraped, so the counts are too low.
                          type: boolean
                      type: object
                    diagnosis:
                      type: string
                      description: The likely bottleneck, from the server's metrics.
                    diagnosisCode:
                      type: string
                      description: The stable code of diagnosis, such as Queueing.
                    sloMet:
                      type: boolean
                      description: Whether the step met the SLO. Absent if there is no SLO or no verdict.
                    sloMisses:
                      description: A message for each limit that was missed.
                      items:
                        type: string
                      type: array
                    sloMissDetails:
                      items:
                        properties:
                          code:
                            description: The stable code of the miss, such as Latency or Backlog.
                            type: string
                          metric:
                            type: string
                            description: 'The latency whose limit was missed: ttft, timeToAnswer, tpot, itl or e2e.'
                        type: object
                      type: array
                      description: The stable code and the metric of each entry of sloMisses, in the same order.
                    sloOverTime:
                      properties:
                        windowSeconds:
                          description: The resolution of the times.
                          type: number
                        secondsOutOfSlo:
                          type: number
                        outageCount:
                          type: integer
                        outages:
                          items:
                            properties:
                              startSeconds:
                                type: number
                              durationSeconds:
                                type: number
                              recoveredAtSeconds:
                                type: number
                                description: The time from which the SLO held again. Absent if the step ended first.
                              causes:
                                description: stall, failures, incorrect, or the latency whose limit was exceeded.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                          description: The longest outages, in order of time.
                      type: object
                      description: The outages of a step that has an SLO and sends for at least 30 seconds.
                    noVerdict:
                      type: string
                      description: The reason that the step has no verdict.
                    noVerdictCode:
                      type: string
                      description: The stable code of noVerdict, such as ClientSaturated.
                    warnings:
                      description: Conditions that limit the accuracy of this result.
                      items:
                        type: string
                      type: array
                    warningCodes:
                      items:
                        type: string
                      type: array
                      description: The stable code of each entry of warnings, in the same order.
                    classes:
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                      description: In a mix, a result like this one for each class. Warnings and error messages are here.
                  type: object
                type: array
              capacity:
                description: One entry for each target and workload point.
                items:
                  description: The highest load that passed. The measurements are absent if no load passed.
                  properties:
                    target:
                      type: string
                    workload:
                      description: The label of the workload point.
                      type: string
                    workloadKey:
                      type: string
                      description: Identifies every workload setting that determines the load. Comparisons match on it.
                    inputTokens:
                      type: integer
                      description: The requested prompt length, if it is fixed.
                    outputTokens:
                      type: integer
                      description: The requested response length, if it is fixed.
                    concurrency:
                      type: integer
                      description: The concurrency over all instances.
                    rate:
                      type: number
                      description: Requests per second, over all instances.
                    speedup:
                      type: number
                      description: The multiple of a trace's recorded speed.
                    step:
                      type: integer
                      description: The step that ran at this load.
                    requestsPerSecond:
                      type: number
                    outputTokensPerSecond:
                      type: number
                    outputTokensPerSecondPerAccelerator:
                      type: number
                    inputTokensPerSecond:
                      type: number
                    inputsPerSecond:
                      type: number
                      description: For embeddings and rerank, the texts or documents per second.
                    ttftMs:
                      description: Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    tpotMs:
                      description: Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    e2eMs:
                      description: Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%.
                      properties:
                        count:
                          type: integer
                        mean:
                          type: number
                        p50:
                          type: number
                        p90:
                          type: number
                        p95:
                          type: number
                        p99:
                          type: number
                        max:
                          type: number
                      type: object
                    sizing:
                      description: The replicas and the cost for spec.sizing. A figure whose inputs are unknown is absent.
                      properties:
                        replicas:
                          type: integer
                        accelerators:
                          type: integer
                        costPerHour:
                          type: number
                        costPerMillionOutputTokens:
                          type: number
                          description: At capacity, counting only the tokens of the requests that met every limit.
                        costPerMillionInputTokens:
                          type: number
                          description: The same figure for embeddings and rerank.
                        message:
                          description: The assumptions.
                          type: string
                      type: object
                    limitedBy:
                      type: string
                      description: The factor that prevented a higher load. Range means that the highest tested load passed.
                    message:
                      type: string
                  type: object
                type: array
              regression:
                description: The comparison with spec.baseline.
                properties:
                  baseline:
                    description: The name of the baseline run.
                    type: string
                  regressed:
                    type: boolean
                    description: Absent if there is no baseline, or if the comparison is inconclusive.
                  inconclusive:
                    type: boolean
                    description: True if a baseline exists but gave no verdict. Such a run never becomes lastPassing.
                  message:
                    type: string
                type: object
              export:
                description: Where spec.export stores a run.
                properties:
                  run:
                    type: string
                  state:
                    type: string
                    description: Retrying follows a failed attempt. Exported and Failed are final.
                  directory:
                    description: The run's directory, relative to the destination.
                    type: string
                  location:
                    description: The URL or path of that directory.
                    type: string
                  reportUrl:
                    type: string
                    description: The link to the HTML report, if spec.export.publicUrl is set.
                  message:
                    type: string
                    description: The last error or, once exported, the parts of the run that were missing.
                type: object
              pendingExports:
                items:
                  description: Where spec.export stores a run.
                  properties:
                    run:
                      type: string
                    state:
                      type: string
                      description: Retrying follows a failed attempt. Exported and Failed are final.
                    directory:
                      description: The run's directory, relative to the destination.
                      type: string
                    location:
                      description: The URL or path of that directory.
                      type: string
                    reportUrl:
                      type: string
                      description: The link to the HTML report, if spec.export.publicUrl is set.
                    message:
                      type: string
                      description: The last error or, once exported, the parts of the run that were missing.
                  type: object
                type: array
                description: The exports of earlier runs that have not ended.
              schedule:
                description: The state of spec.schedule.
                properties:
                  cron:
                    type: string
                  timeZone:
                    type: string
                  lastTime:
                    type: string
                    description: The scheduled time of the latest run that the schedule started.
                  nextTime:
                    type: string
                    description: Absent while suspended or cancelled. In the past while it waits for a run to end.
                  error:
                    type: string
                    description: Why cron selects no time.
                type: object
              warnings:
                description: Warnings about the whole run. Each step result also has warnings.
                items:
                  type: string
                type: array
              warningCodes:
                items:
                  type: string
                type: array
                description: The stable code of each entry of warnings, in the same order.
              history:
                description: The verdicts and headline figures of earlier runs, the latest first.
                items:
                  properties:
                    run:
                      type: string
                    generation:
                      type: integer
                    phase:
                      type: string
                    reason:
                      type: string
                    sloMet:
                      type: boolean
                    regressed:
                      type: boolean
                    inconclusive:
                      type: boolean
                    completionTime:
                      type: string
                    requests:
                      properties:
                        sent:
                          type: integer
                        succeeded:
                          type: integer
                        failed:
                          type: integer
                        disconnected:
                          type: integer
                          description: Requests that the stage's disconnect selected. They neither succeeded nor failed.
                      type: object
                      description: Measured requests over all steps. Absent in an entry from release 0.1.
                    figures:
                      items:
                        description: 'One step of an earlier run: its capacity, or else its highest throughput.'
                        properties:
                          target:
                            type: string
                          workload:
                            type: string
                          load:
                            type: string
                          isCapacity:
                            type: boolean
                          requestsPerSecond:
                            type: number
                          outputTokensPerSecond:
                            type: number
                          ttftP99Ms:
                            type: number
                          tpotP99Ms:
                            type: number
                          e2eP99Ms:
                            type: number
                        type: object
                      type: array
                      description: One entry for each of the first eight targets and workload points.
                    export:
                      description: Where spec.export stores a run.
                      properties:
                        run:
                          type: string
                        state:
                          type: string
                          description: Retrying follows a failed attempt. Exported and Failed are final.
                        directory:
                          description: The run's directory, relative to the destination.
                          type: string
                        location:
                          description: The URL or path of that directory.
                          type: string
                        reportUrl:
                          type: string
                          description: The link to the HTML report, if spec.export.publicUrl is set.
                        message:
                          type: string
                          description: The last error or, once exported, the parts of the run that were missing.
                      type: object
                  type: object
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
