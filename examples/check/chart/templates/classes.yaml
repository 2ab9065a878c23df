{{- range $name, $class := .Values.classes }}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: {{ $name }}
spec:
  role: KarpenterNodeRole-{{ $.Values.cluster }}
  amiSelectorTerms:
    - alias: {{ $class.alias }}
  subnetSelectorTerms:
    - tags:
        karpenter.sh/discovery: {{ $.Values.cluster }}
  securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: {{ $.Values.cluster }}
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs:
        volumeSize: {{ $class.volumeSize }}
{{- end }}
