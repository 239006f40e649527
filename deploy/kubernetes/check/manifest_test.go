// Package check reads cairn.yaml into Kubernetes' own types. It is a module of its own, so
// that Cairn does not depend on them.
package check

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// decode refuses what the API server's strict field validation refuses.
func decode(t *testing.T, document string, into meta.Object) {
	text, err := yaml.YAMLToJSONStrict([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	if unknown, err := json.UnmarshalStrict(text, into); err != nil || unknown != nil {
		t.Fatal(err, unknown)
	}
}

func TestTheManifestHasKubernetesTypesAndItsPartsFit(t *testing.T) {
	text, err := os.ReadFile("../cairn.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var (
		config         core.ConfigMap
		nodes, clients core.Service
		budget         policy.PodDisruptionBudget
		set            apps.StatefulSet
	)
	documents, objects := strings.Split(string(text), "\n---\n"), []meta.Object{&config, &nodes, &clients, &budget, &set}
	if len(documents) != len(objects) {
		t.Fatalf("it has %d documents", len(documents))
	}
	for i, object := range objects {
		decode(t, documents[i], object)
	}
	require := func(what string, holds bool) {
		t.Helper()
		if !holds {
			t.Errorf("not so: %s", what)
		}
	}
	require("the kinds", config.GroupVersionKind() == core.SchemeGroupVersion.WithKind("ConfigMap") &&
		nodes.GroupVersionKind() == core.SchemeGroupVersion.WithKind("Service") && clients.TypeMeta == nodes.TypeMeta &&
		budget.GroupVersionKind() == policy.SchemeGroupVersion.WithKind("PodDisruptionBudget") &&
		set.GroupVersionKind() == apps.SchemeGroupVersion.WithKind("StatefulSet"))

	pod, container := set.Spec.Template, set.Spec.Template.Spec.Containers[0]
	for _, selector := range []map[string]string{nodes.Spec.Selector, clients.Spec.Selector, budget.Spec.Selector.MatchLabels, set.Spec.Selector.MatchLabels} {
		require("a selector matches the pods", maps.Equal(selector, pod.Labels))
	}
	ports := map[string]int32{}
	for _, p := range container.Ports {
		ports[p.Name] = p.ContainerPort
	}
	for _, p := range slices.Concat(nodes.Spec.Ports, clients.Spec.Ports) {
		require("the container has the port "+p.Name, ports[p.TargetPort.StrVal] == p.Port)
	}
	for _, probe := range []*core.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		require("a probe asks the HTTP port", ports[probe.HTTPGet.Port.StrVal] == 15672)
	}
	for _, mount := range container.VolumeMounts {
		require("there is the volume "+mount.Name, mount.Name == set.Spec.VolumeClaimTemplates[0].Name ||
			slices.ContainsFunc(pod.Spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name }))
	}
	var peers []string
	for i := range *set.Spec.Replicas {
		peers = append(peers, fmt.Sprintf("%s-%d=%[1]s-%[2]d.%s:%d", set.Name, i, nodes.Name, ports["cluster"]))
	}
	require("the peers are the pods", slices.Contains(container.Env, core.EnvVar{Name: "CAIRN_PEERS", Value: strings.Join(peers, ",")}))
	require("nodes that are not ready are started and named", set.Spec.ServiceName == nodes.Name &&
		nodes.Spec.PublishNotReadyAddresses && set.Spec.PodManagementPolicy == apps.ParallelPodManagement)
	require("evictions leave a majority", 2*budget.Spec.MaxUnavailable.IntVal < *set.Spec.Replicas)
}
