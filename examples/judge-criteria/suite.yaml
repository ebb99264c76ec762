name: judge-criteria
provider: MANUAL
modelName: written for the example
judge: {modelName: "qwen3:4b", temperature: 0}
cases: cases.yaml
thresholds: [{metric: correct, min: 0.9}, {metric: grounded, min: 0.9}]
