package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutil "sigs.k8s.io/karpenter/pkg/utils/pod"

	"pulumi-nodeclass/conformance/protocol"
)

type budgetCase struct {
	Budgets []karpv1.Budget
	Nodes   int
	Now     time.Time
}

type holdCase struct {
	Pod  *corev1.Pod
	PDBs []policyv1.PodDisruptionBudget
	Now  time.Time
}

// pdbLister is as much of a client as pdb.NewLimits uses.
type pdbLister struct {
	client.Client
	pdbs []policyv1.PodDisruptionBudget
}

func (lister pdbLister) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*policyv1.PodDisruptionBudgetList).Items = lister.pdbs
	return nil
}

func init() {
	protocol.Register("budget", func(asked budgetCase) (int, error) {
		pool := karpv1.NodePool{}
		pool.Spec.Disruption.Budgets = asked.Budgets
		clock := clocktesting.NewFakeClock(asked.Now)
		return pool.MustGetAllowedDisruptions(clock, asked.Nodes, karpv1.DisruptionReasonDrifted), nil
	})
	protocol.Register("hold", func(asked holdCase) (string, error) {
		clock := clocktesting.NewFakeClock(asked.Now)
		if !podutil.IsDisruptable(asked.Pod, clock, nil) {
			return "pod", nil
		}
		limits, err := pdb.NewLimits(context.Background(), pdbLister{pdbs: asked.PDBs})
		if err != nil {
			return "", err
		}
		switch blocking, _ := limits.CanEvictPods([]*corev1.Pod{asked.Pod}, clock, nil); len(blocking) {
		case 0:
			return "none", nil
		case 1:
			return "pdb", nil
		default:
			return "pdbs", nil
		}
	})
}
