"""Is my new policy really better, within its time budget?"""
