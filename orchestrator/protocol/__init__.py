"""Looks, gaps and winners: functions of a plan, a ledger and a report."""
