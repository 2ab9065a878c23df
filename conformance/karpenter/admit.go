package main

import (
	"context"
	"encoding/json"
	"os"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"pulumi-nodeclass/conformance/protocol"
)

// "admit" takes an object through the API server's own steps for a custom resource, under any release's CRD.
func init() {
	protocol.Register("admit", admit)
}

type admitCase struct {
	CRD    string // a file
	Object json.RawMessage
	Old    json.RawMessage // for an update
}

type admission struct {
	Stored   any      `json:"stored"`
	Refusals []string `json:"refusals"`
}

type definition struct {
	structure *schema.Structural
	schema    validation.SchemaValidator
	rules     *cel.Validator
}

var definitions = map[string]*definition{}

func admit(asked admitCase) (*admission, error) {
	crd, err := definitionIn(asked.CRD)
	if err != nil {
		return nil, err
	}
	var object, old any
	if err := utiljson.Unmarshal(asked.Object, &object); err != nil {
		return nil, err
	}
	if asked.Old != nil {
		if err := utiljson.Unmarshal(asked.Old, &old); err != nil {
			return nil, err
		}
	}
	var refusals []string
	strict := schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	for _, path := range pruning.PruneWithOptions(object, crd.structure, true, strict) {
		refusals = append(refusals, "unknown field "+path)
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, crd.structure)
	defaulting.Default(object, crd.structure)
	faults := validation.ValidateCustomResource(nil, object, crd.schema)
	if len(faults) == 0 {
		faults, _ = crd.rules.Validate(context.Background(), nil, crd.structure, object, old, celconfig.RuntimeCELCostBudget)
	}
	for _, fault := range faults {
		refusals = append(refusals, fault.Error())
	}
	return &admission{Stored: object, Refusals: refusals}, nil
}

func definitionIn(path string) (*definition, error) {
	if known := definitions[path]; known != nil {
		return known, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return nil, err
	}
	var properties apiextensions.JSONSchemaProps
	for _, version := range crd.Spec.Versions {
		if version.Name == "v1" {
			err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &properties, nil)
		}
	}
	if err != nil {
		return nil, err
	}
	structure, err := schema.NewStructural(&properties)
	if err != nil {
		return nil, err
	}
	validator, _, err := validation.NewSchemaValidator(&properties)
	if err != nil {
		return nil, err
	}
	definitions[path] = &definition{structure, validator, cel.NewValidator(structure, true, celconfig.PerCallLimit)}
	return definitions[path], nil
}
