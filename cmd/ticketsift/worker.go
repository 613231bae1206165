package main

import "ticketsift/worker"

type workerCmd struct{ serviceFlags }

func (c *workerCmd) Run(a *app) error {
	engine, err := a.openService(&c.serviceFlags, func(*worker.Config) {})
	if err != nil {
		return a.unlessStopped(err)
	}
	engine.Work(a.ctx)
	a.log.Info("stopped")
	return nil
}
